#include "ops/polsar/decompose/decompose.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/packing.hpp"
#include "kernels/decompose/kernel.hpp"
#include "ops/launch.hpp"

namespace gpuproc::polsar {
namespace {

constexpr const char* kPower = "linear power, in the input's units squared";
constexpr const char* kFreeman = "Freeman and Durden 1998; the three powers sum to the span";
constexpr const char* kYamaguchi = "Yamaguchi et al. 2005, no rotation; the four sum to the span";

struct Map {
  Product product;
  int plane;  ///< Among the product's, in DecomposeKernel.
  const char* name;
  const char* formula;
  const char* units = kPower;
};

constexpr Map kMaps[]{
    {Product::haalpha, 0, "entropy", "-sum(p log3(p)), p = eigenvalues of T3 / their sum", "1"},
    {Product::haalpha, 1, "anisotropy", "(p2 - p3) / (p2 + p3), with p1 >= p2 >= p3", "1"},
    {Product::haalpha, 2, "alpha", "sum(p acos(|first component of the eigenvector|))", "degrees"},
    {Product::freeman, 0, "freeman_surface", kFreeman},
    {Product::freeman, 1, "freeman_double", kFreeman},
    {Product::freeman, 2, "freeman_volume", kFreeman},
    {Product::yamaguchi, 0, "yamaguchi_surface", kYamaguchi},
    {Product::yamaguchi, 1, "yamaguchi_double", kYamaguchi},
    {Product::yamaguchi, 2, "yamaguchi_volume", kYamaguchi},
    {Product::yamaguchi, 3, "yamaguchi_helix", kYamaguchi},
    {Product::pauli, 0, "pauli_surface", "T11 = mean of |HH + VV|^2 / 2"},
    {Product::pauli, 1, "pauli_double", "T22 = mean of |HH - VV|^2 / 2"},
    {Product::pauli, 2, "pauli_volume", "T33 = mean of 2 |X|^2"},
    {Product::span, 0, "span", "the trace of the matrix"}};

float*& plane_of(DecomposeKernel& kernel, const Map& map) {
  float** const of_product[]{kernel.haalpha, kernel.freeman, kernel.yamaguchi, kernel.pauli,
                             kernel.span};
  return of_product[static_cast<int>(map.product)][map.plane];
}

void require_quad_pol(const Scene& scene, MatrixKind kind) {
  if (kind == MatrixKind::c4) {
    throw UsageError("of C4 only --products span is defined; the others take --matrix C3 or T3");
  }
  if (kind == MatrixKind::c2) {
    const std::string channels = scene.channel_names();
    throw UsageError(
        "these products need quad-pol data (HH, VV and a cross channel), but this is dual-pol "
        "C2{}; only --products span is defined for it",
        channels.empty() ? "" : " of " + channels);
  }
}

}  // namespace

std::unique_ptr<Computation> make_decompose(const Scene& scene, const Averaging& averaging,
                                            const std::set<Product>& products) {
  if (products != std::set{Product::span}) require_quad_pol(scene, averaging.kind);
  MatrixProducts outputs{.needs_planes = true};
  std::vector<Map> maps;
  for (const Map& map : kMaps) {
    if (!products.contains(map.product)) continue;
    maps.push_back(map);
    outputs.datasets.push_back({map.name,
                                ElementType::float32,
                                {"row", "column"},
                                {{"formula", map.formula}, {"units", map.units}}});
  }
  outputs.launch = [maps](const Pixels& matrices, Index count, std::byte* output,
                          const std::vector<Index>& offsets, Stream& stream) {
    DecomposeKernel kernel{matrices, count};
    for (std::size_t i = 0; i < maps.size(); ++i) {
      plane_of(kernel, maps[i]) = Field<float>{offsets[i]}.in(output);
    }
    launch(stream, kernel);
  };
  std::unique_ptr<Computation> computation = make_averaging(scene, averaging, std::move(outputs));
  const bool needs_rank = products.contains(Product::haalpha) ||
                          products.contains(Product::freeman) ||
                          products.contains(Product::yamaguchi);
  if (needs_rank && !averaging.averages() && is_single_look(scene)) {
    log::warning(
        "nothing was averaged: single-look matrices have rank one, so entropy is zero; "
        "pass --looks, --boxcar or --refined-lee");
  }
  return computation;
}

}  // namespace gpuproc::polsar
