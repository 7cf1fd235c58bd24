#include "ops/pulsed/detection/polish.hpp"

#include <numbers>

namespace gpuproc::detect {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// A symmetric matrix over the frequency and the chirp.
struct Symmetric {
  double ff = 0;
  double cc = 0;
  double fc = 0;

  [[nodiscard]] double determinant() const { return ff * cc - fc * fc; }
  /// x times this times y, for the vectors (frequency, chirp).
  [[nodiscard]] double between(std::array<double, 2> x, std::array<double, 2> y) const {
    return x[0] * (ff * y[0] + fc * y[1]) + x[1] * (fc * y[0] + cc * y[1]);
  }
};

/// The second moments of t and -t^2 about their means, under `weights`. The phase is linear in
/// them.
Symmetric moments_of(const Segments& segments, const std::vector<double>& weights) {
  double mean = 0;
  double mean_square = 0;
  for (Index i = 0; i < segments.size(); ++i) {
    mean += segments.shares[i] * segments.times[i];
    mean_square += segments.shares[i] * segments.times[i] * segments.times[i];
  }
  Symmetric moments;
  for (Index i = 0; i < segments.size(); ++i) {
    const double linear = segments.times[i] - mean;
    const double square = mean_square - segments.times[i] * segments.times[i];
    moments.ff += weights[i] * linear * linear;
    moments.cc += weights[i] * square * square;
    moments.fc += weights[i] * linear * square;
  }
  return moments;
}

/// The power at a point, and its slopes there.
struct Slopes {
  Slopes(const Segments& segments, double frequency, double chirp) {
    Complex128 sum{};
    Complex128 by_time{};
    Complex128 by_square{};
    for (Index i = 0; i < segments.size(); ++i) {
      const double time = segments.times[i];
      const Complex128 term = segments.sums[i] * turned((chirp * time - frequency) * time);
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

/// The information that a target of this `snr` gives, with what is known beforehand.
Symmetric information_of(Symmetric moments, double snr, double pull) {
  constexpr double kAnyFrequency = 12;  // One over the variance of a frequency that is unknown.
  const double scale = 2 * kTurn * kTurn * snr;
  return {scale * moments.ff + kAnyFrequency, scale * moments.cc * (1 + 1e-9) + pull,
          scale * moments.fc};
}

Symmetric inverse_of(Symmetric matrix, bool with_chirp) {
  if (!with_chirp) return {.ff = 1 / matrix.ff};
  const double determinant = matrix.determinant();
  return {matrix.cc / determinant, matrix.ff / determinant, -matrix.fc / determinant};
}

}  // namespace

Summit polish(const Segments& segments, Summit start, ChirpPrior prior, double noise) {
  constexpr int kMostSteps = 24;
  constexpr double kLeastGain = 1e-4;  // In noise powers: a hundredth of a standard deviation.
  const Symmetric moments = moments_of(segments, segments.shares);
  const double pull = prior.deviation == 0 ? 0 : 1 / (prior.deviation * prior.deviation);
  const auto merit = [&](double height, double chirp) {
    return height / noise - pull * std::pow(chirp - prior.mean, 2) / 2;
  };

  Summit at = start;
  Slopes slopes(segments, at.frequency, at.chirp);
  const Symmetric own = information_of(moments, slopes.height / noise, 0);
  at.fits_chirp = prior.deviation > 0 && own.determinant() > 0.1 * pull * own.ff;
  if (!at.fits_chirp && at.chirp != prior.mean)
    slopes = Slopes(segments, at.frequency, at.chirp = prior.mean);
  double stride = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    const Symmetric inverse =
        inverse_of(information_of(moments, slopes.height / noise, pull), at.fits_chirp);
    const std::array up{slopes.along_frequency / noise,
                        slopes.along_chirp / noise - pull * (at.chirp - prior.mean)};
    if (!(stride * inverse.between(up, up) > kLeastGain)) break;
    const double frequency = at.frequency + stride * inverse.between({1, 0}, up);
    const double chirp = std::clamp(at.chirp + stride * inverse.between({0, 1}, up),
                                    prior.mean - prior.reach, prior.mean + prior.reach);
    const Slopes next(segments, frequency, chirp);
    if (!(merit(next.height, chirp) > merit(slopes.height, at.chirp))) {
      stride /= 2;
      continue;
    }
    at.frequency = frequency;
    at.chirp = chirp;
    slopes = next;
  }

  // Under a window the noise is not weighted as the target is, so it has moments of its own.
  at.power = slopes.height;
  const Symmetric inverse =
      inverse_of(information_of(moments, at.power / noise, pull), at.fits_chirp);
  const Symmetric spread =
      information_of(moments_of(segments, segments.variances), at.power / noise, pull);
  const std::array of_frequency{inverse.ff, inverse.fc};
  const std::array of_chirp{inverse.fc, inverse.cc};
  at.frequency_variance = spread.between(of_frequency, of_frequency);
  at.covariance = spread.between(of_frequency, of_chirp);
  at.chirp_variance = at.fits_chirp ? spread.between(of_chirp, of_chirp) : pull > 0 ? 1 / pull : 0;
  return at;
}

}  // namespace gpuproc::detect
