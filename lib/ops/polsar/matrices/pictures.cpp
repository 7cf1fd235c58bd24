#include "ops/polsar/matrices/pictures.hpp"

#include <fmt/core.h>

#include "ops/polsar/matrices/matrix_format.hpp"

namespace gpuproc::polsar {
namespace {

using plot::Composite;

/// The diagonal of T3, as sums of the real parts of a matrix's elements.
Composite pauli_composite(MatrixKind kind) {
  const auto term = [](double weight, Index i, Index j) {
    return Composite::Term{weight, "", i, j};
  };
  if (kind == MatrixKind::c2) {
    return {"Dual-polarisation composite",
            {{{"C11", {term(1, 0, 0)}}, {"C22", {term(1, 1, 1)}}, {"C11", {term(1, 0, 0)}}}}};
  }
  Composite composite{"Pauli composite",
                      {{{"T22, double bounce", {term(1, 1, 1)}},
                        {"T33, volume", {term(1, 2, 2)}},
                        {"T11, surface", {term(1, 0, 0)}}}}};
  if (kind == MatrixKind::t3) return composite;
  auto& [red, green, blue] = composite.primaries;
  const Index vv = order_of(kind) - 1;
  red.terms = {term(0.5, 0, 0), term(0.5, vv, vv), term(-1, 0, vv)};
  green.terms = {term(1, 1, 1)};
  blue.terms = {term(0.5, 0, 0), term(0.5, vv, vv), term(1, 0, vv)};
  if (kind == MatrixKind::c4) green.terms = {term(0.5, 1, 1), term(0.5, 2, 2), term(1, 1, 2)};
  return composite;
}

plot::Picture pauli_picture(MatrixKind kind, MatrixFormat format) {
  std::string letter = to_string(kind).substr(0, 1);
  const auto dataset_of = [&](Index i, Index j) {
    if (format == MatrixFormat::full) return letter;
    const bool split = i != j && format == MatrixFormat::real_planes;
    return fmt::format("{}{}{}{}", letter, i + 1, j + 1, split ? "_real" : "");
  };
  Composite composite = pauli_composite(kind);
  composite.lift_green = true;
  composite.matrix_order = format == MatrixFormat::full ? order_of(kind) : 0;
  for (Composite::Primary& primary : composite.primaries) {
    for (Composite::Term& term : primary.terms) term.dataset = dataset_of(term.i, term.j);
  }
  // The last plane tells the order, so that a missing one is reported and not taken for a smaller
  // matrix.
  const Index last = order_of(kind) - 1;
  std::vector<std::string> needs{dataset_of(last, last)};
  if (format == MatrixFormat::real_planes ||
      (format == MatrixFormat::planes && kind != MatrixKind::c2 && kind != MatrixKind::t3)) {
    needs.push_back(dataset_of(0, last));
  }
  return {"pauli", needs, composite};
}

}  // namespace

plot::Hints matrix_pictures() {
  plot::Hints hints;
  for (const MatrixKind kind : {MatrixKind::t3, MatrixKind::c4, MatrixKind::c3, MatrixKind::c2}) {
    for (const MatrixFormat format :
         {MatrixFormat::full, MatrixFormat::real_planes, MatrixFormat::planes}) {
      if (kind == MatrixKind::c2 && format == MatrixFormat::planes) continue;
      hints.pictures.push_back(pauli_picture(kind, format));
    }
  }
  // Intensities alone: the last plane tells how many there are.
  const auto plane_of = [](const char* name) { return Composite::Primary{name, {{1, name}}}; };
  for (const char* last : {"C44", "C33"}) {
    hints.pictures.push_back(
        {"pauli",
         {last},
         Composite{"Intensities", {plane_of("C11"), plane_of("C22"), plane_of(last)}, 0, true}});
  }
  hints.pictures.push_back(pauli_picture(MatrixKind::c2, MatrixFormat::planes));
  hints.pictures.push_back({.needs = {"C11"}, .content = plot::SingleDataset{"C11"}});
  hints.quantities.push_back(orientation_image());
  for (const char* plane : {"C11", "C22", "C33", "C44", "T11", "T22", "T33"}) {
    hints.quantities.push_back(power_image(plane, plane));
  }
  return hints;
}

plot::Quantity orientation_image() {
  return {.dataset = "orientation",
          .title = "Polarisation orientation",
          .label = "θ",
          .units = "degrees",
          .limits = {{-45, 45}},
          .keep = plot::Keep::mean};
}

plot::Quantity power_image(const std::string& dataset, const std::string& title) {
  return {
      .dataset = dataset, .title = title, .label = "Power", .decibels = true, .saturates = true};
}

}  // namespace gpuproc::polsar
