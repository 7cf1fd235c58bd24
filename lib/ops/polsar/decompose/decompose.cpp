#include "ops/polsar/decompose/decompose.hpp"

#include <algorithm>
#include <span>

#include "core/error.hpp"
#include "core/packing.hpp"
#include "kernels/decompose/kernel.hpp"
#include "kernels/decompose/products.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/matrices/pictures.hpp"

namespace gpuproc::polsar {
namespace {

/// The descriptions of all products, in the order of their list.
std::vector<Description> descriptions() {
  std::vector<Description> all;
  for_each_product(
      [&all](auto product, int /*place*/) { all.push_back(decltype(product)::kAbout); });
  return all;
}

bool can_give(Takes takes, MatrixKind kind, bool is_compact) {
  switch (takes) {
    case Takes::span:
      return true;
    case Takes::pair:
      return order_of(kind) == 2;
    case Takes::c2:
    case Takes::compact:
      return kind == MatrixKind::c2 && (is_compact || takes == Takes::c2);
    default:
      return kind == MatrixKind::c3 || kind == MatrixKind::t3;
  }
}

const char* data_for(const Description& about) {
  const Takes takes = about.takes;
  if (about.needs_cross_pol) {
    return takes == Takes::pair ? "two channels, a co- and a cross-polar one"
                                : "C2 with its cross term, of a co- and a cross-polar channel";
  }
  if (takes == Takes::c2) return "C2 with its cross term";
  if (takes == Takes::compact) return "compact-pol C2 (--channels RH,RV says that a stored one is)";
  return "quad-pol C3 or T3";
}

/// A pair without known names is taken to have one.
bool has_cross_pol(const Scene& scene) {
  const std::string names = scene.channel_names();
  return is_co_and_cross(names) || std::ranges::count(kUsualPairs, names) == 0;
}

/// The places of the products that serve the `wanted` names.
std::vector<int> choose(const Scene& scene, MatrixKind kind, const Decomposition& wanted) {
  const std::vector<Description> all = descriptions();
  std::vector<int> chosen;
  std::vector<std::string> possible;
  for (int place = 0; place < length_of(all); ++place) {
    if (!can_give(all[place].takes, kind, wanted.trihedral_sign.has_value())) continue;
    if (all[place].needs_cross_pol && !has_cross_pol(scene)) continue;
    possible.emplace_back(all[place].name);
    if (wanted.products.contains(all[place].name)) chosen.push_back(place);
  }
  for (const std::string& name : wanted.products) {
    if (std::ranges::count(possible, name) > 0) continue;
    std::vector<std::string> needs;
    for (const Description& about : all) {
      if (about.name == name) needs.emplace_back(data_for(about));
    }
    const std::string channels = scene.channel_names();
    throw UsageError(About{"products"}, "--products {} needs {}, but this is {}{}, which gives: {}",
                     name, join(needs, ", or "), to_string(kind),
                     channels.empty() ? "" : " of " + channels, join(possible, ", "));
  }
  return chosen;
}

plot::Picture picture_of(const Description& about) {
  const auto primary = [&](const char* meaning, int map) {
    return plot::Composite::Primary{meaning, {{1, about.maps[map].name}}};
  };
  const std::string name = about.name;
  if (name == "haalpha")
    return {name, {"entropy", "alpha"}, plot::EntropyAlphaPlane{"entropy", "alpha"}};
  if (about.composite == nullptr) {
    return {name, {about.maps[0].name}, plot::SingleDataset{about.maps[0].name}};
  }
  return {name,
          {about.maps[1].name},
          plot::Composite{.title = about.composite,
                          .primaries = {primary("Double bounce", 1), primary("Volume", 2),
                                        primary("Surface", 0)},
                          .lift_green = name == "pauli"}};
}

}  // namespace

std::vector<std::string> product_names() {
  std::vector<std::string> names;
  for (const Description& about : descriptions()) {
    if (std::ranges::count(names, about.name) == 0) names.emplace_back(about.name);
  }
  return names;
}

std::set<std::string> default_products(const Scene& scene) {
  if (!scene.matrices || !is_diagonal(scene.matrices->kind)) return {"haalpha"};
  if (scene.matrices->kind != MatrixKind::diagonal2 || !has_cross_pol(scene)) return {"span"};
  return {"span", "rvi", "dprvic"};
}

bool tells_co_from_cross(const Decomposition& wanted) {
  // A sign is given only for compact-pol channels, which are neither.
  return !wanted.trihedral_sign &&
         (wanted.products.empty() ||
          std::ranges::any_of(descriptions(), [&](const Description& about) {
            return wanted.products.contains(about.name) &&
                   (about.takes == Takes::pair || about.name == std::string("haalpha"));
          }));
}

bool needs_full_rank(const Scene& scene, MatrixKind kind, const Decomposition& wanted) {
  const std::vector<Description> all = descriptions();
  return std::ranges::any_of(choose(scene, kind, wanted),
                             [&all](int place) { return all[place].needs_averaging; });
}

std::unique_ptr<Computation> make_decompose(const Scene& scene, const Averaging& averaging,
                                            const Decomposition& wanted) {
  const std::vector<Description> all = descriptions();
  const std::vector<int> chosen = choose(scene, averaging.kind, wanted);
  MatrixProducts outputs{.needs_matrices = true};
  for (const int place : chosen) {
    for (const Map& map : std::span(all[place].maps, all[place].map_count())) {
      const char* units = map.most > 0 ? map.units : kLinearPower;
      if (map.most == 0) outputs.powers.push_back(length_of(outputs.datasets));
      outputs.datasets.push_back({map.name,
                                  ElementType::float32,
                                  {"row", "column"},
                                  {{"formula", map.formula}, {"units", units}}});
    }
  }
  outputs.launch = [all, chosen, sign = static_cast<float>(wanted.trihedral_sign.value_or(1))](
                       const Pixels& matrices, Index count, const std::vector<PixelField>& fields,
                       std::byte* output, Stream& stream) {
    auto field = fields.begin();
    for (const int place : chosen) {
      ProductKernel kernel{place, matrices, count, sign};
      for (int i = 0; i < all[place].map_count(); ++i) kernel.maps[i] = field++->in(output);
      launch(stream, kernel);
    }
  };
  return make_averaging(scene, averaging, std::move(outputs));
}

plot::Hints product_pictures() {
  std::vector<Description> all = descriptions();
  // After the entropy-alpha plane, the picture that shows most comes first.
  std::stable_sort(all.begin() + 2, all.end(), [](const Description& a, const Description& b) {
    return a.map_count() > b.map_count();
  });
  plot::Hints hints{.quantities = {orientation_image()}};
  for (const Description& about : all) {
    hints.pictures.push_back(picture_of(about));
    for (const Map& map : std::span(about.maps, about.map_count())) {
      hints.quantities.push_back(map.most == 0
                                     ? power_image(map.name, map.title)
                                     : plot::Quantity{.dataset = map.name,
                                                      .title = map.title,
                                                      .label = map.symbol,
                                                      .units = map.most == 90 ? map.units : "",
                                                      .limits = {{0, map.most}},
                                                      .keep = plot::Keep::mean});
    }
  }
  return hints;
}

}  // namespace gpuproc::polsar
