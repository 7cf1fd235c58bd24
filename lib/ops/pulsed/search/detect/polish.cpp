#include "ops/pulsed/search/detect/polish.hpp"

#include <numbers>

namespace gpuproc::detect {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// The variances and the covariance of t and -t^2 over the codes' energy. The phase is linear in
/// them.
struct Moments {
  explicit Moments(const Segments& segments) {
    double mean = 0;
    double mean_square = 0;
    for (std::size_t i = 0; i < segments.times.size(); ++i) {
      mean += segments.energies[i] * segments.times[i];
      mean_square += segments.energies[i] * segments.times[i] * segments.times[i];
    }
    for (std::size_t i = 0; i < segments.times.size(); ++i) {
      const double linear = segments.times[i] - mean;
      const double square = mean_square - segments.times[i] * segments.times[i];
      of_time += segments.energies[i] * linear * linear;
      of_square += segments.energies[i] * square * square;
      of_both += segments.energies[i] * linear * square;
    }
  }

  double of_time = 0;
  double of_square = 0;
  double of_both = 0;
};

/// The power at a point, and its slopes there.
struct Slopes {
  Slopes(const Segments& segments, double frequency, double chirp) {
    Complex128 sum{};
    Complex128 by_time{};
    Complex128 by_square{};
    for (std::size_t i = 0; i < segments.sums.size(); ++i) {
      const double time = segments.times[i];
      const Complex128 term = segments.sums[i] * phasor<double>((chirp * time - frequency) * time);
      sum = sum + term;
      by_time = by_time + term * time;
      by_square = by_square - term * (time * time);
    }
    height = power(sum);
    along_frequency = 2 * kTurn * (conj(sum) * by_time).im;
    along_chirp = 2 * kTurn * (conj(sum) * by_square).im;
  }

  double height;
  double along_frequency;
  double along_chirp;
};

}  // namespace

Summit polish(const Segments& segments, Summit start, ChirpPrior prior, double noise) {
  constexpr int kMostSteps = 24;
  constexpr double kLeastGain = 1e-4;   // In noise powers: a hundredth of a standard deviation.
  constexpr double kAnyFrequency = 12;  // One over the variance of a frequency that is unknown.
  const Moments moments(segments);
  const bool held = prior.deviation == 0 || moments.of_square == 0;
  const double pull = held ? 0 : 1 / (prior.deviation * prior.deviation);
  const auto merit = [&](double height, double chirp) {
    return height / noise - pull * std::pow(chirp - prior.mean, 2) / 2;
  };

  Summit at = start;
  if (held) at.chirp = prior.mean;
  Slopes slopes(segments, at.frequency, at.chirp);
  double stride = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    at.power = slopes.height;
    const double information = 2 * kTurn * kTurn * slopes.height / noise;
    const double ff = information * moments.of_time + kAnyFrequency;
    const double cc = information * moments.of_square * (1 + 1e-9) + pull;
    const double fc = information * moments.of_both;
    const double determinant = ff * cc - fc * fc;
    const bool frequency_alone = held || !(determinant > 0);
    at.frequency_variance = frequency_alone ? 1 / ff : cc / determinant;
    at.chirp_variance = frequency_alone ? 0 : ff / determinant;
    at.covariance = frequency_alone ? 0 : -fc / determinant;

    const double up_frequency = slopes.along_frequency / noise;
    const double up_chirp = slopes.along_chirp / noise - pull * (at.chirp - prior.mean);
    const double by_frequency =
        stride * (at.frequency_variance * up_frequency + at.covariance * up_chirp);
    const double by_chirp = stride * (at.covariance * up_frequency + at.chirp_variance * up_chirp);
    if (!(by_frequency * up_frequency + by_chirp * up_chirp > kLeastGain)) break;
    const Slopes next(segments, at.frequency + by_frequency, at.chirp + by_chirp);
    if (merit(next.height, at.chirp + by_chirp) < merit(slopes.height, at.chirp)) {
      stride /= 2;
      continue;
    }
    at.frequency += by_frequency;
    at.chirp += by_chirp;
    slopes = next;
  }
  at.power = slopes.height;
  return at;
}

}  // namespace gpuproc::detect
