#include "ops/polsar/survey/estimates.hpp"

#include <algorithm>
#include <cmath>
#include <complex>

namespace gpuproc::polsar {

SmallMatrix SmallMatrix::at(const MatrixImage& image, Index pixel) {
  SmallMatrix matrix{image.kind};
  for (int e = 0; e < elements_of(image.kind); ++e) matrix.element[e] = image.plane(e)[pixel];
  return matrix;
}

void SmallMatrix::add(const SmallMatrix& other, const std::array<double, 4>& factors) {
  const int order = order_of(kind);
  for (int i = 0; i < order; ++i) {
    if (is_diagonal(kind)) {
      element[i] += other.element[i] * factors[i] * factors[i];
      continue;
    }
    for (int j = 0; j < order; ++j) {
      element[i * order + j] += other.element[i * order + j] * factors[i] * factors[j];
    }
  }
}

double SmallMatrix::ln_diagonal() const {
  double product = 1;
  const int step = diagonal_element(kind, 1);
  for (int e = 0; e < elements_of(kind); e += step) product *= std::max(element.at(e), 0.0);
  return std::log(product);
}

double SmallMatrix::ln_det() const {
  if (is_diagonal(kind)) return ln_diagonal();
  const auto& m = element;
  if (kind == MatrixKind::c2) return std::log(m[0] * m[3] - m[1] * m[1] - m[2] * m[2]);
  const std::complex<double> a(m[1], m[3]);
  const std::complex<double> b(m[2], m[6]);
  const std::complex<double> c(m[5], m[7]);
  return std::log(m[0] * (m[4] * m[8] - std::norm(c)) - m[4] * std::norm(b) - m[8] * std::norm(a) +
                  2 * (a * c * std::conj(b)).real());
}

double quantile(std::vector<float>& values, double share) {
  const auto at_rank = [](std::vector<float>& some, Index rank) {
    std::ranges::nth_element(some, some.begin() + rank);
    return some[rank];
  };
  const auto rank = static_cast<Index>(share * static_cast<double>(values.size()));
  constexpr Index kProbes = 512;
  constexpr Index kMargin = 40;
  if (length_of(values) < 8 * kProbes) return at_rank(values, rank);
  // Selection mispredicts half of its branches, so probes first narrow the values to about a sixth.
  std::vector<float> near(kProbes);
  for (Index i = 0; i < kProbes; ++i) near[i] = values[i * length_of(values) / kProbes];
  const auto middle = static_cast<Index>(share * kProbes);
  const float low = at_rank(near, std::max<Index>(middle - kMargin, 0));
  const float high = at_rank(near, std::min(middle + kMargin, kProbes - 1));
  near.resize(values.size());
  Index below = 0;
  Index count = 0;
  for (const float value : values) {
    near[count] = value;
    below += static_cast<Index>(value < low);
    count += static_cast<Index>(value >= low) & static_cast<Index>(value <= high);
  }
  near.resize(count);
  return rank >= below && rank < below + count ? at_rank(near, rank - below)
                                               : at_rank(values, rank);
}

double looks_of_log_ratios(double median_size, int terms) {
  // Each logarithm has a variance near 1 / L, and the median of a normal square is 0.455 variances.
  // The offset is fitted to exact medians, which it meets within 2% from one look on.
  const double offset = terms == 2 ? 0.25 : 0.34;
  return std::min(kMostLooks,
                  0.45494 * terms / std::max(median_size * median_size, 1e-30) + offset);
}

double rounded_looks(double looks) {
  const double scale = looks < 10 ? 100 : (looks < 100 ? 10 : 1);
  return std::round(looks * scale) / scale;
}

}  // namespace gpuproc::polsar
