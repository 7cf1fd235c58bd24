#pragma once

#include <tuple>

#include "kernels/decompose/dual_pol.hpp"
#include "kernels/decompose/eigen.hpp"
#include "kernels/decompose/powers.hpp"

/// Every product of `decompose`. To add one, write its struct and name it in `Products`: the
/// option, the datasets, the picture and the kernels of both devices are all made from that.
namespace gpuproc::polsar {

/// What a product's function of() is given.
enum class Takes {
  span,     ///< A float, from any matrix.
  pair,     ///< Intensities<2>, from C2 or its diagonal.
  c2,       ///< A Wave.
  compact,  ///< A Wave of compact-pol data, whose `circular` is positive for a trihedral.
  c3,       ///< This and the next are a Matrix<3>.
  t3,
  eigen,  ///< T3 as a solved Jacobi.
};

constexpr int kMostMaps = 4;

/// One dataset of a product.
struct Map {
  const char* name = nullptr;
  const char* title = "";
  const char* formula = "";
  /// The map's values lie between 0 and this. It is 0 for a power, which has no bound.
  double most = 0;
  const char* symbol = "";
  const char* units = "1";
};

struct Description {
  const char* name;  ///< The name in --products. Products for different matrices may share one.
  Takes takes;
  Map maps[kMostMaps];
  bool needs_averaging = true;   ///< It says nothing about a matrix of rank one.
  bool needs_cross_pol = false;  ///< The second of two channels must be the cross-polar one.
  /// If set, the first three maps are surface, double-bounce and volume power, drawn in colour.
  const char* composite = nullptr;

  [[nodiscard]] constexpr int map_count() const {
    int count = 0;
    while (count < kMostMaps && maps[count].name != nullptr) ++count;
    return count;
  }
};

struct Values {
  float map[kMostMaps];
};

GPUPROC_HOST_DEVICE Values values_of(const Powers& p) {
  return {{p.surface, p.double_bounce, p.volume, p.helix}};
}

namespace products {

struct QuadHAlpha {
  static constexpr Description kAbout{
      "haalpha",
      Takes::eigen,
      {{"entropy", "Entropy", "-sum(p log3(p)), p = eigenvalues of T3 / their sum", 1, "H"},
       {"anisotropy", "Anisotropy", "(p2 - p3) / (p2 + p3), with p1 >= p2 >= p3", 1, "A"},
       {"alpha", "Mean alpha angle", "sum(p acos(|first component of the eigenvector|))", 90, "α",
        "degrees"}}};
  GPUPROC_HOST_DEVICE static Values of(const Jacobi& solved) {
    const HAAlpha result = h_a_alpha(solved);
    return {{result.entropy, result.anisotropy, result.alpha}};
  }
};

struct DualHAlpha {
  static constexpr Description kAbout{
      "haalpha",
      Takes::c2,
      {{"entropy", "Entropy", "-sum(p log2(p)), p = eigenvalues of C2 / their sum", 1, "H"},
       QuadHAlpha::kAbout.maps[2]}};
  GPUPROC_HOST_DEVICE static Values of(const Wave& wave) {
    return {{entropy_of(wave), mean_alpha_of(wave)}};
  }
};

struct Freeman {
  static constexpr const char* kFormula =
      "Freeman and Durden 1998; the three powers sum to the span";
  static constexpr Description kAbout{.name = "freeman",
                                      .takes = Takes::c3,
                                      .maps = {{"freeman_surface", "Freeman surface", kFormula},
                                               {"freeman_double", "Freeman double", kFormula},
                                               {"freeman_volume", "Freeman volume", kFormula}},
                                      .composite = "Freeman–Durden decomposition"};
  GPUPROC_HOST_DEVICE static Values of(const Matrix<3>& c3) { return values_of(freeman(c3)); }
};

struct Yamaguchi {
  static constexpr const char* kFormula =
      "Yamaguchi et al. 2005, no rotation; the four sum to the span";
  static constexpr Description kAbout{.name = "yamaguchi",
                                      .takes = Takes::t3,
                                      .maps = {{"yamaguchi_surface", "Yamaguchi surface", kFormula},
                                               {"yamaguchi_double", "Yamaguchi double", kFormula},
                                               {"yamaguchi_volume", "Yamaguchi volume", kFormula},
                                               {"yamaguchi_helix", "Yamaguchi helix", kFormula}},
                                      .composite = "Yamaguchi decomposition"};
  GPUPROC_HOST_DEVICE static Values of(const Matrix<3>& t3) { return values_of(yamaguchi(t3)); }
};

struct Pauli {
  static constexpr Description kAbout{
      .name = "pauli",
      .takes = Takes::t3,
      .maps = {{"pauli_surface", "Pauli surface", "T11 = mean of |HH + VV|^2 / 2"},
               {"pauli_double", "Pauli double", "T22 = mean of |HH - VV|^2 / 2"},
               {"pauli_volume", "Pauli volume", "T33 = mean of 2 |X|^2"}},
      .needs_averaging = false,
      .composite = "Pauli composite"};
  GPUPROC_HOST_DEVICE static Values of(const Matrix<3>& t3) {
    return {{t3.diagonal(0), t3.diagonal(1), t3.diagonal(2)}};
  }
};

struct Span {
  static constexpr Description kAbout{
      .name = "span",
      .takes = Takes::span,
      .maps = {{"span", "Span (total power)", "the trace of the matrix"}},
      .needs_averaging = false};
  GPUPROC_HOST_DEVICE static Values of(float span) { return {{span}}; }
};

struct DegreeOfPolarisation {
  static constexpr Description kAbout{
      "dop",
      Takes::c2,
      {{"dop", "Degree of polarisation", "sqrt(1 - 4 det(C2) / span^2)", 1, "m"}}};
  GPUPROC_HOST_DEVICE static Values of(const Wave& wave) { return {{wave.degree}}; }
};

/// Mandal et al. 2020.
struct Dprvi {
  static constexpr Description kAbout{
      .name = "dprvi",
      .takes = Takes::c2,
      .maps = {{"dprvi", "Dual-pol radar vegetation index",
                "1 - m (1 + m) / 2, m = degree of polarisation", 1, "DpRVI"}},
      .needs_cross_pol = true};
  GPUPROC_HOST_DEVICE static Values of(const Wave& wave) {
    return {{1 - wave.degree * wave.dominance()}};
  }
};

struct QuadRvi {
  static constexpr Description kAbout{
      "rvi",
      Takes::eigen,
      {{"rvi", "Radar vegetation index", "4 (least eigenvalue of T3) / span", 4.0 / 3, "RVI"}}};
  GPUPROC_HOST_DEVICE static Values of(const Jacobi& solved) {
    return {{vegetation_index(solved)}};
  }
};

struct DualRvi {
  static constexpr Description kAbout{
      .name = "rvi",
      .takes = Takes::pair,
      .maps = {{"rvi", "Radar vegetation index", "4 C22 / (C11 + C22)", 4, "RVI"}},
      .needs_averaging = false,
      .needs_cross_pol = true};
  GPUPROC_HOST_DEVICE static Values of(const Intensities<2>& pair) {
    return {{4 * cross_share(pair)}};
  }
};

/// Bhogapurapu et al. 2021.
struct Dprvic {
  static constexpr Description kAbout{
      .name = "dprvic",
      .takes = Takes::pair,
      .maps = {{"dprvic", "Dual-pol radar vegetation index from intensities",
                "q (q + 3) / (q + 1)^2, q = min(C22 / C11, 1)", 1, "DpRVIc"}},
      .needs_averaging = false,
      .needs_cross_pol = true};
  GPUPROC_HOST_DEVICE static Values of(const Intensities<2>& pair) {
    const float share = at_most_one(2 * cross_share(pair)) / 2;  // q / (q + 1)
    return {{share * (3 - 2 * share)}};
  }
};

/// Raney et al. 2012.
struct MChi {
  static constexpr const char* kFormula = "m-chi, Raney et al. 2012; the three sum to the span";
  static constexpr Description kAbout{.name = "mchi",
                                      .takes = Takes::compact,
                                      .maps = {{"mchi_surface", "m-chi surface", kFormula},
                                               {"mchi_double", "m-chi double", kFormula},
                                               {"mchi_volume", "m-chi volume", kFormula}},
                                      .composite = "m-chi decomposition"};
  GPUPROC_HOST_DEVICE static Values of(const Wave& wave) {
    return {{wave.span * non_negative(wave.degree + wave.circular) / 2,
             wave.span * non_negative(wave.degree - wave.circular) / 2,
             wave.span * (1 - wave.degree)}};
  }
};

using Products = std::tuple<QuadHAlpha, DualHAlpha, Freeman, Yamaguchi, Pauli, Span,
                            DegreeOfPolarisation, Dprvi, QuadRvi, DualRvi, Dprvic, MChi>;

}  // namespace products

/// Calls visit(product, its place in the list) for each.
template <class Visit>
void for_each_product(const Visit& visit) {
  int place = 0;
  std::apply([&](auto... product) { (visit(product, place++), ...); }, products::Products());
}

}  // namespace gpuproc::polsar
