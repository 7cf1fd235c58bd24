#include <fmt/core.h>

#include "ops/polsar/change/change.hpp"
#include "ops/polsar/classify/classify.hpp"
#include "ops/polsar/covariance/covariance.hpp"
#include "selftest/polsar/exact.hpp"
#include "selftest/suites.hpp"

namespace gpuproc::polsar {
namespace {

/// Noise whose first channel is `gain` times as strong in the right half, with a few gaps.
Scene two_halves(Extent shape, Index channels, Index seed, float gain) {
  Scene scene;
  for (Index channel = 0; channel < channels; ++channel) {
    std::vector<Complex64> samples = random_samples(shape.rows * shape.columns, 4 * seed + channel);
    for (Index i = 0; i < length_of(samples); ++i) {
      if (channel == 0 && i % shape.columns > shape.columns / 2) samples[i] = samples[i] * gain;
      if (i % shape.columns == 7 && i / shape.columns < 8) samples[i] = {0, 0};
    }
    scene.channels.push_back(
        {"noise", memory_source("noise", {shape.rows, shape.columns}, samples)});
  }
  return scene;
}

double ln_det(const ExactMatrix& m) {
  if (m.size() == 4) return std::log((m[0] * m[3] - m[1] * m[2]).real());
  return std::log((m[0] * (m[4] * m[8] - m[5] * m[7]) - m[1] * (m[3] * m[8] - m[5] * m[6]) +
                   m[2] * (m[3] * m[7] - m[4] * m[6]))
                      .real());
}

/// a + weight (b - a)
ExactMatrix between(ExactMatrix a, const ExactMatrix& b, double weight) {
  for (std::size_t e = 0; e < a.size(); ++e) a[e] += weight * (b[e] - a[e]);
  return a;
}

/// NaN if either is invalid.
double exact_dissimilarity(const ExactMatrix& a, const ExactMatrix& b) {
  return 2 * ln_det(between(a, b, 0.5)) - ln_det(a) - ln_det(b);
}

/// Nothing if a neighbour is so near the limit that rounding decides.
std::optional<ExactMatrix> exact_nonlocal(const ExactImage& image, Extent at,
                                          const NonLocal& filter) {
  const ExactMatrix outside(image.pixels[0].size(), NAN);
  const auto pixel = [&](Index row, Index column) -> const ExactMatrix& {
    const bool inside =
        row >= 0 && row < image.shape.rows && column >= 0 && column < image.shape.columns;
    return inside ? image.pixels[row * image.shape.columns + column] : outside;
  };
  ExactMatrix mean(outside.size());
  double weights = 0;
  double best = 0;
  for (Index n = 0; n < filter.search * filter.search; ++n) {
    const Extent other{at.rows + n / filter.search - filter.search / 2,
                       at.columns + n % filter.search - filter.search / 2};
    if (n == filter.search * filter.search / 2 ||
        std::isnan(ln_det(pixel(other.rows, other.columns))))
      continue;
    double sum = 0;
    double count = 0;
    for (Index p = 0; p < filter.patch * filter.patch; ++p) {
      const Extent by{p / filter.patch - filter.patch / 2, p % filter.patch - filter.patch / 2};
      const double term =
          exact_dissimilarity(pixel(at.rows + by.rows, at.columns + by.columns),
                              pixel(other.rows + by.rows, other.columns + by.columns));
      sum += std::isnan(term) ? 0 : term;
      count += std::isnan(term) ? 0 : 1;
    }
    const double distance =
        sum / count * double(filter.patch * filter.patch) / filter.limit.value();
    if (std::abs(distance - 1) < 1e-4) return std::nullopt;
    if (!(distance < 1)) continue;
    weights += std::exp(-distance);
    best = std::max(best, std::exp(-distance));
    mean = between(mean, pixel(other.rows, other.columns), std::exp(-distance) / weights);
  }
  return between(mean, pixel(at.rows, at.columns), best > 0 ? best / (best + weights) : 1);
}

double nonlocal_error(Extent shape, Averaging averaging, Device& device) {
  const Scene scene = two_halves(shape, averaging.kind == MatrixKind::c2 ? 2 : 4, 0, 3);
  const auto output = run_guarded(*make_covariance(scene, averaging, MatrixFormat::full), device,
                                  {.chunking = {.rows = 15}});
  const NonLocal filter = std::exchange(averaging.nonlocal, std::nullopt).value();
  const ExactImage image = exact_matrices(scene, averaging);
  RelativeError error;
  for (Index i = 0; i < length_of(image.pixels); ++i) {
    const auto expected =
        exact_nonlocal(image, {i / image.shape.columns, i % image.shape.columns}, filter);
    for (std::size_t e = 0; expected && e < expected->size(); ++e) {
      error.add(exact(output->values<Complex64>("C")[i * expected->size() + e]), (*expected)[e]);
    }
  }
  return error.value();
}

/// The direction of the change between two C2 matrices.
int exact_direction(const ExactMatrix& before, const ExactMatrix& after) {
  const double first = (after[0] - before[0]).real();
  if (first * (after[3] - before[3]).real() <= std::norm(after[1] - before[1])) return 3;
  return first > 0 ? 1 : 2;
}

/// Two dates of 20 looks, at which Box's series for four degrees of freedom is short. If the
/// `variance` is not 1, the test is told of so many times more looks, and of that variance. With
/// `gaps`, each follows a date at which every pixel is missing.
double change_error(float variance, bool gaps, Device& device) {
  const Averaging averaging{.kind = MatrixKind::c2, .looks = {20, 1}};
  const std::vector dates{two_halves({100, 139}, 2, 1, 1), two_halves({100, 139}, 2, 2, 2)};
  ChangeTest test{20 * variance, 0.01, true};
  if (variance != 1) {
    test.relative_variance = memory_source("variance", {100, 139}, std::vector(13'900, variance));
  }
  const Polarisation nothing{
      "gap", memory_source("gap", {100, 139}, std::vector(13'900, Complex64{0, 0}))};
  const Scene gap{{nothing, nothing}};
  const std::vector series = gaps ? std::vector{gap, dates[0], gap, dates[1]} : dates;
  const auto output =
      run_guarded(*make_change(series, averaging, test), device, {.chunking = {.rows = 2}});
  const ExactImage before = exact_matrices(dates[0], averaging);
  const ExactImage after = exact_matrices(dates[1], averaging);
  const double rho = 1 - 7.0 / 12 * 1.5 / 20;
  const double omega = 0.5 * 1.75 / std::pow(20 * rho, 2) - std::pow(1 - 1 / rho, 2);
  RelativeError error;
  for (std::size_t i = 0; i < before.pixels.size(); ++i) {
    if (i == 7) continue;  // The gap leaves it fewer looks.
    const double x = rho * 20 * exact_dissimilarity(before.pixels[i], after.pixels[i]);
    const double p = std::exp(-x) * (1 + x + omega * (x * x / 2 + x * x * x / 6));
    error.add(output->values<float>("p_value")[i], p);
    if (variance != 1 && std::abs(p - 0.01) < 1e-3) continue;
    const int last = gaps ? 3 : 1;
    error.add(output->values<float>("first_change")[i], p <= 0.01 ? last : 0);
    error.add(output->values<std::uint8_t>(gaps ? "changed_3" : "changed_1")[i], p <= 0.01 ? 1 : 0);
    const std::uint8_t way = output->values<std::uint8_t>(gaps ? "direction_3" : "direction_1")[i];
    error.add(way, p <= 0.01 ? exact_direction(before.pixels[i], after.pixels[i]) : 0);
    const Exact ratio =
        (after.pixels[i][0] + after.pixels[i][3]) / (before.pixels[i][0] + before.pixels[i][3]);
    error.add(output->values<float>("largest_step")[i] / 10,
              p <= 0.01 ? std::log10(ratio.real()) : 0);
  }
  return error.value();
}

/// The share of pixels whose label is not that of the nearest mean of an earlier round's classes.
double classify_error(Device& device) {
  const Averaging averaging{.kind = MatrixKind::t3, .looks = {4, 1}};
  const Scene scene = two_halves({132, 263}, 4, 3, 4);
  const auto classes_after = [&](Index iterations) {
    Classifier classifier(scene, averaging, "");
    classifier.learn(iterations, device.pool(), [&](const Computation& computation, Sink& sink) {
      const auto made = run_guarded(computation, device, {.chunking = {.rows = 2}});
      const Layout& layout = made->layout();
      for (Index i = 0; i < length_of(layout.datasets); ++i) {
        sink.write({i, {0, layout.rows}, {0, layout.entry_length(layout.datasets[i])}},
                   made->bytes(layout.datasets[i].name).data());
      }
    });
    return run_guarded(*classifier.labelling(), device, {.chunking = {.rows = 20}});
  };
  const auto earlier = classes_after(1);
  const auto later = classes_after(2);
  const ExactImage image = exact_matrices(scene, averaging);
  std::array<double, 9> counts{};
  std::vector means(9, ExactMatrix(9));
  for (std::size_t i = 0; i < image.pixels.size(); ++i) {
    const int label = earlier->values<std::uint8_t>("class8")[i];
    means[label] = between(means[label], image.pixels[i], 1 / ++counts[label]);
  }
  double wrong = 0;
  for (std::size_t i = 0; i < image.pixels.size(); ++i) {
    int nearest = 0;
    double least = HUGE_VAL;
    for (int label = 1; label <= 8; ++label) {
      // tr(C^-1 T) - 3 is the slope of ln det on the way from C to T.
      const double own = ln_det(means[label]);
      const double distance =
          own + (ln_det(between(means[label], image.pixels[i], 1e-7)) - own) * 1e7;
      if (distance < least) nearest = label;
      least = std::fmin(least, distance);
    }
    wrong += later->values<std::uint8_t>("class8")[i] != nearest ? 1 : 0;
  }
  return wrong / double(image.pixels.size());
}

}  // namespace

Checks nonlocal_checks() {
  Checks checks;
  for (const Averaging& averaging :
       std::vector<Averaging>{{.looks = {4, 1}, .nonlocal = NonLocal{5, 3, 20}},
                              {.kind = MatrixKind::c2,
                              .looks = {4, 1},
                              .window = {1, 3},
                              .nonlocal = NonLocal{3, 5, 6}}}) {
    checks.push_back({fmt::format("covariance {}, non-local", to_string(averaging.kind)), 2e-6,
                      [averaging](Device& device) {
                        return nonlocal_error({72, 65}, averaging, device);
                      }});
  }
  return checks;
}

Checks change_checks() {
  // A pixel's own looks enter by the first term of the series, and the second is 0.1% here.
  return {
      {"change C2, two dates", 2e-5, [](Device& device) { return change_error(1, false, device); }},
      {"change C2, missing dates", 1e-3,
       [](Device& device) { return change_error(1, true, device); }},
      {"change C2, each pixel's own looks", 1e-3,
       [](Device& device) { return change_error(2, false, device); }}};
}

Checks classify_checks() { return {{"classify, share of wrong labels", 3e-4, classify_error}}; }

}  // namespace gpuproc::polsar
