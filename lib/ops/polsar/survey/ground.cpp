#include "ops/polsar/survey/ground.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "ops/polsar/survey/threshold.hpp"

namespace gpuproc::polsar {
namespace {

double mean_of(const std::vector<float>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) /
         static_cast<double>(std::max<std::size_t>(values.size(), 1));
}

double variance_of(const std::vector<float>& values) {
  const double mean = mean_of(values);
  double sum = 0;
  for (const float value : values) sum += (value - mean) * (value - mean);
  return sum / static_cast<double>(std::max<std::size_t>(values.size(), 1));
}

}  // namespace

void Ground::add_texture(const MatrixImage& spans, const MatrixImage& later_spans, Extent window,
                         Extent pitch, Extent first) {
  const Index pixels = spans.pixels();
  MatrixImage terms{diagonal_kind(3), spans.size, std::vector<float>(3 * pixels)};
  float* earlier = terms.values.data();
  float* later = earlier + pixels;
  std::copy_n(spans.plane(0), pixels, earlier);
  std::copy_n(later_spans.plane(0), pixels, later);
  for (std::vector<float>* textures : {&textures_, &chance_textures_}) {
    if (textures == &chance_textures_) std::reverse(later, later + pixels);
    std::transform(earlier, later, later, later + pixels, std::multiplies());
    const MatrixImage means = window_means(terms, window, pitch, first);
    for (Index i = 0; i < means.pixels(); ++i) {
      const float ratio = means.plane(2)[i] / means.plane(0)[i] / means.plane(1)[i];
      if (is_valid(ratio)) textures->push_back(ratio - 1);
    }
  }
}

void Ground::add_likeness(const MatrixImage& image, const MatrixImage& later) {
  // Only the sign of the step between neighbours' ratios counts, so that no strong change rules.
  const auto step = [&](int channel, Index i) {
    const float* before = image.powers(channel) + i;
    const float* after = later.powers(channel) + i;
    return after[1] / before[1] - after[0] / before[0];
  };
  for (int one = 0; one < order_of(image.kind); ++one) {
    for (int other = 0; other < one; ++other) {
      Index alike = 0;
      Index unlike = 0;
      for (Index i = 0; i + 1 < image.pixels(); ++i) {
        const float product = step(one, i) * step(other, i);
        alike += product > 0 ? 1 : 0;
        unlike += product < 0 ? 1 : 0;
      }
      if (alike + unlike == 0) continue;
      const double share = static_cast<double>(alike) / static_cast<double>(alike + unlike);
      likenesses_.push_back(static_cast<float>(std::pow(std::cos(std::numbers::pi * share), 2)));
    }
  }
}

void Ground::append(const Ground& more) {
  for (const auto list : {&Ground::textures_, &Ground::chance_textures_, &Ground::likenesses_}) {
    (this->*list).insert((this->*list).end(), (more.*list).begin(), (more.*list).end());
  }
}

double Ground::texture() const {
  const double mean = mean_of(textures_);
  const double chance =
      std::sqrt(variance_of(textures_) / (static_cast<double>(textures_.size()) + 1));
  return mean > 2.5 * chance ? mean : 0;
}

double Ground::cost(MatrixKind kind, double dates) const {
  // Channels that are alike test the same change twice, which leaves fewer degrees of freedom.
  const double all = (dates - 1) * elements_of(kind);
  const double freedom = all / (1 + (order_of(kind) - 1) * mean_of(likenesses_));
  const auto root_deviation = [](double degrees) { return std::sqrt(2 / (9 * degrees)); };
  const auto threshold = [&](double degrees) {
    return std::pow(1 - 2 / (9 * degrees) + kHundredth * root_deviation(degrees), 3);
  };
  // The most uneven windows give the false alarms, the more so in a long series. Their scatter adds
  // to the statistic's own, and the logarithms of both are taken to be normal. On simulated ground,
  // only a part of it shows in a statistic of few degrees of freedom.
  const double mean = texture();
  const double scatter =
      (variance_of(textures_) - variance_of(chance_textures_)) / std::pow(1 + mean, 2);
  const double added = std::log1p(std::clamp(scatter, 0.0, 4 * mean)) * freedom / (freedom + 2);
  const double own = 3 * root_deviation(freedom) / (1 + kHundredth * root_deviation(freedom));
  const double widening = std::exp(kHundredth * (std::sqrt(own * own + added) - own) - added / 2);
  return (1 + mean) * widening * threshold(freedom) / threshold(all);
}

}  // namespace gpuproc::polsar
