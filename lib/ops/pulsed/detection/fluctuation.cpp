#include "ops/pulsed/detection/fluctuation.hpp"

#include <numbers>

#include "ops/pulsed/detection/chances.hpp"
#include "ops/statistics.hpp"

namespace gpuproc::detect {
namespace {

/// What each segment holds beyond its share of the total, turned so that the total is real.
std::vector<Complex128> deviations_of(const Segments& segments) {
  const Complex128 total = segments.total();
  const double height = std::sqrt(power(total));
  const Complex128 turn = height > 0 ? conj(total) * (1 / height) : Complex128{1, 0};
  std::vector<Complex128> deviations(segments.size());
  for (Index i = 0; i < segments.size(); ++i)
    deviations[i] = (segments.sums[i] - total * segments.shares[i]) * turn;
  return deviations;
}

/// The mean powers of the deviations' cosine terms from the order `first` on.
struct Wiggles {
  Wiggles(const Segments& segments, Index first) {
    constexpr Index kMost = 12;  // Faster ones may be clutter, and hardly bias a frequency.
    const std::vector<Complex128> deviations = deviations_of(segments);
    const Index size = segments.size();
    for (Index order = first; order < std::min(size, first + kMost); ++order, ++count) {
      const Complex128 step = turned(real(order) / real(2 * size));
      Complex128 wave = turned(real(order) / real(4 * size));
      Complex128 sum{};
      double variance = 1e-30;
      for (Index i = 0; i < size; ++i, wave = wave * step) {
        sum = sum + deviations[i] * wave.re;
        variance += segments.variances[i] * wave.re * wave.re;
      }
      of_phase += 2 * sum.im * sum.im / variance;
      of_both += power(sum) / variance;
    }
    of_phase /= std::max(count, 1.0);
    of_both /= std::max(count, 1.0);
  }

  double of_phase = 0;
  double of_both = 0;
  double count = 0;
};

/// The deviations' power at each frequency across the pulses, under Hann's window.
struct Lines {
  Lines(const Period& period, const Segments& segments) {
    const std::vector<Complex128> deviations = deviations_of(segments);
    const double length = segments.times.back() - segments.times.front();
    const double interval = std::max(period.spacing, length / real(4 * segments.size()));
    const Index count = std::llround(length / interval) + 1;
    std::vector<Complex64> series(transform_length(2 * count));
    double variance = 1e-30;
    for (Index i = 0; i < segments.size(); ++i) {
      const Index place = std::llround((segments.times[i] - segments.times.front()) / interval);
      const double weight = 1 - turned(real(place + 1) / real(count + 1)).re;
      series[place] = series[place] + narrowed(deviations[i] * weight);
      variance += segments.variances[i] * weight * weight;
    }
    std::vector<float> powers;
    const std::vector<Complex64> bins = period.recording.ffts.transform(std::move(series));
    for (Index k = 0; k < length_of(bins); ++k) {
      powers.push_back(static_cast<float>(power(widened(bins[k])) / variance));
      // Slow fading lies this near to the target's own line.
      const double away = real(std::min(k, length_of(bins) - k) * count) / real(length_of(bins));
      if (away > 2.5) highest = std::max(highest, double{powers.back()});
    }
    typical = median_of(powers) / std::numbers::ln2;
  }

  double highest = 0;
  double typical = 0;
};

}  // namespace

double phase_scatter(const Segments& segments, Index fitted, double noise) {
  const Wiggles wiggles(segments, fitted);
  const bool counts =
      wiggles.count >= 2 && wiggles.of_phase > noise * (1 + 2 * std::sqrt(2 / wiggles.count));
  return counts ? wiggles.of_phase : noise;
}

Fluctuation::Fluctuation(const Period& period, const Segments& raw, const Segments& tapered,
                         Index fitted, double noise, double noise_gain)
    : of_phase(noise), level(noise) {
  if (tapered.size() < 2) return;
  // A window blurs the slowest wiggles into those that were fitted.
  const Index first = fitted + (period.is_tapered() ? 2 : 0);
  of_phase = phase_scatter(tapered, first, noise);
  const std::vector<Complex128> deviations = deviations_of(raw);
  double excess = 0;
  for (Index i = 0; i < raw.size(); ++i)
    excess += raw.shares[i] > 0 ? power(deviations[i]) / raw.shares[i] : 0;
  const double free = std::max(0.5, real(raw.size()) - real(fitted + 1) / 2);
  if (!(excess > rarely_exceeded_sum(free) * noise / noise_gain)) return;

  const Lines lines(period, tapered);
  level = excess / free;
  is_significant = true;
  has_clutter = excess > power(tapered.total());
  if (period.is_tapered() && tapered.size() > first + 2) {
    // Clutter at the target's range is no part of it, and a window keeps that to a few lines.
    const double near = Wiggles(tapered, first).of_both;
    level = std::max(noise, std::min(near, lines.typical));
    // Phase noise that lifts all the lines by half already gives false alarms. It is a small share
    // of its target, and beside a weak one so small a rise only shows how rough `noise` is.
    const double lift = lines.typical - noise;
    const bool has_phase_noise = lift > noise / 2 && 20 * lift * free < power(tapered.total());
    is_significant = std::max(near, level) > 3 * noise || has_phase_noise;
  }
  if (tapered.size() < first + 2) of_phase = std::max(of_phase, level);
  has_line = is_significant && lines.highest > 15 * std::max(lines.typical, noise);
  const double tried = 200 * real(raw.size());  // Frequencies times chirps.
  const double values = period.is_tapered() ? std::min(free, 6.0) : free;
  const double steady = power(tapered.total());
  is_incoherent = level > 2 * noise && level * free > steady / 4 &&
                  steady < level * over_estimated_noise(threshold_for(tried, 0.01), values);
}

}  // namespace gpuproc::detect
