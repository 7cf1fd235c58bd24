#include "ops/pulsed/detection/noise.hpp"

#include <Eigen/Core>
#include <numeric>

#include "core/vectorise.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/taper.hpp"

namespace gpuproc::detect {
namespace {

/// A threshold over this many independent values loses under 0.4 dB.
constexpr double kEnoughValues = 128;
/// A receiver's filter is taken to be level over this share of the sample rate.
constexpr double kWidestSmoothing = 1.0 / 16;
constexpr Index kEdgeSamples = 4;
/// A subtracted neighbour of fewer noise powers than this may be only a peak of the noise.
constexpr double kSurelyEcho = 100;
/// Such a peak was picked for its height, and so took about this many values of the noise with it.
constexpr double kValuesInPeak = 8;

using Powers = Eigen::ArrayXd;

/// The sums over `width` neighbours, around the circle.
Powers smoothed(const Powers& values, Index width) {
  const Index size = values.size();
  Powers around(size + width);
  around << values.tail(width / 2), values, values.head(width - width / 2);
  Powers sums(size);
  double sum = around.head(width).sum();
  for (Index first = 0; first < size; ++first) {
    sums[first] = sum;
    sum += around[first + width] - around[first];
  }
  return sums.max(0);
}

GPUPROC_VECTORISED double sum_of_squared_powers(const Complex64* samples, Index count) {
  std::array<double, 8> sums{};  // One sum alone would wait for each addition.
  const Index lanes = length_of(sums);
  Index i = 0;
  for (; i + lanes <= count; i += lanes) {
    for (Index lane = 0; lane < lanes; ++lane)
      sums[lane] += std::pow(power(widened(samples[i + lane])), 2);
  }
  for (; i < count; ++i) sums[0] += std::pow(power(widened(samples[i])), 2);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

/// Adds the powers of one pulse's `bins`, those behind its code, and `usable` times the code's own.
GPUPROC_VECTORISED void add_spectra(const Complex64* bins, const Complex64* code_bins, Index count,
                                    double usable, double* __restrict received,
                                    double* __restrict passed, double* __restrict code) {
  for (Index k = 0; k < count; ++k) {
    const double own = power(widened(bins[k]));
    const double gain = power(widened(code_bins[k]));
    received[k] += own;
    passed[k] += own * gain;
    code[k] += usable * gain;
  }
}

/// The energy of some usable samples, and their number.
struct Level {
  void add(const Residual::Row& row, Range delays) {
    energy += energy_of(row.at(delays.begin), delays.size());
    count += real(row.usable_in(delays));
    squares += sum_of_squared_powers(row.at(delays.begin), delays.size());
  }
  void add(const Level& other) {
    energy += other.energy;
    count += other.count;
    squares += other.squares;
  }
  [[nodiscard]] double without(double fitted) const {
    return energy / std::max(count - fitted, count / 8);
  }

  /// The number of Gaussian samples that would be as uneven. It is lower where the receiver was
  /// shut for some, or a few are spikes.
  [[nodiscard]] double as_gaussian() const { return 2 * energy * energy / squares; }

  double energy = 0;
  double count = 0;
  double squares = 0;  ///< The sum of the squares of the samples' powers.
};

/// The residual's spectrum around a track, summed over the pulses. The level is taken under the
/// echo, and the shape from as many more samples as the code's band needs.
class Spectrum {
 public:
  explicit Spectrum(const Period& period)
      : period_(period),
        pulses_(real(period_.pulses())),
        inner_(margin_for(std::max(8.0, 32 / pulses_))),
        outer_(
            std::max(inner_, margin_for(kEnoughValues / pulses_ /
                                        std::max(period_.waveform->bandwidth, kWidestSmoothing)))),
        size_(transform_length(period_.length + 2 * outer_)),
        fft_(period_.recording.ffts.plan(size_)),
        received_(Powers::Zero(size_)),
        passed_(Powers::Zero(size_)),
        code_(Powers::Zero(size_)),
        steady_(size_) {}

  Spectrum(Residual& residual, const Track& track) : Spectrum(residual.period) {
    residual.reduce(
        track.samples(period_, std::max(outer_, kEdgeSamples)),
        [&](const Residual::Rows& rows) {
          auto some = std::make_unique<Spectrum>(period_);
          for (Index pulse = rows.pulses.begin; pulse < rows.pulses.end; ++pulse)
            some->add(track, pulse, rows[pulse]);
          return some;
        },
        [this](const std::unique_ptr<Spectrum>& some) { add(*some); });
    if (!period_.train.has_one_code || pulses_ < 3) return;
    for (Index k = 0; k < size_; ++k) {
      const double varying = received_[k] - power(widened(steady_[k])) / pulses_;
      received_[k] = std::max(varying, 1e-7 * received_[k]) * pulses_ / (pulses_ - 1);
      passed_[k] = received_[k] * power(widened(code_bins_[k]));
    }
  }

  [[nodiscard]] Index size() const { return size_; }

  /// Behind a filter of these `gains`. `fitted` values were taken from the code's own band, and
  /// `taps` more from all frequencies.
  [[nodiscard]] Noise behind(const Powers& gains, double fitted, double taps) const {
    if (!(near_.count > 0 && wide_.energy > 0)) return {};
    const double bandwidth = period_.waveform->bandwidth;
    const auto estimate = [&](const Powers& terms, double scale, double band) {
      const double lost = fitted + taps * std::min(band, 1.0);
      const double all = wide_.count * std::min(band, 1.0);
      return Noise{terms.sum() / scale * all / std::max(all - lost, all / 8),
                   std::max(values_in(terms) - lost, 2.0)};
    };
    const Powers weights = code_ * gains;
    Noise noise = estimate(passed_ * gains, weights.sum(), bandwidth);
    const double wanted = std::min(kEnoughValues / wide_.count - bandwidth, kWidestSmoothing);
    if (const Index width = std::llround(wanted * real(size_)); width > 1) {
      // A narrow code sees too few values, so what it sees counts only if that is clearly more.
      const Powers broad = smoothed(weights, width);
      const Noise smooth =
          estimate(received_ * broad, wide_.count * broad.sum(), bandwidth + wanted);
      const double values = wide_.count * bandwidth - fitted;
      if (values < 4 || noise.power < smooth.power * (1 + 2.5 / std::sqrt(values))) noise = smooth;
    }
    if (near_.as_gaussian() < near_.count / 2)
      noise.samples = std::min(noise.samples, std::max(near_.as_gaussian() - fitted, 2.0));
    if (outer_ == inner_) return noise;
    noise.power *= near_.without(fitted + taps) / wide_.without(fitted + taps);
    const double of_all = values_in(received_);
    const double of_near = std::max(of_all * near_.count / wide_.count - fitted - taps, 2.0);
    noise.samples = 1 / (1 / noise.samples + std::max(0.0, 1 / of_near - 1 / of_all));
    return noise;
  }

  [[nodiscard]] double level() const { return near_.count > 0 ? near_.without(0) : 0; }

  /// How much of an echo, so many samples from the track, lies in the samples that give the level.
  [[nodiscard]] double share_of_echo(double apart) const {
    return std::clamp(1 - (apart - real(inner_)) / real(period_.length), 0.0, 1.0);
  }

  [[nodiscard]] double at_edges() const {
    // It lies mostly in one sample at either end.
    return energy_of(edges_.data(), length_of(edges_)) / 2 / pulses_;
  }

 private:
  [[nodiscard]] Index margin_for(double samples) const {
    return std::clamp<Index>(std::llround((samples - real(period_.length)) / 2), 0,
                             kLongestProfile / 2);
  }

  /// The number of independent values in a sum over frequency, from how uneven its terms are.
  [[nodiscard]] double values_in(const Powers& terms) const {
    const double squares = terms.square().sum();
    if (!(squares > 0)) return wide_.count;
    return std::pow(terms.sum(), 2) / squares * (1 + 1 / pulses_) * wide_.count / real(size_);
  }

  void add(const Spectrum& other) {
    near_.add(other.near_);
    wide_.add(other.wide_);
    received_ += other.received_;
    passed_ += other.passed_;
    code_ += other.code_;
    const auto add_to = [](auto& sums, const auto& terms) {
      std::ranges::transform(sums, terms, sums.begin(), std::plus());
    };
    add_to(steady_, other.steady_);
    add_to(edges_, other.edges_);
    code_bins_ = other.code_bins_;
  }

  void add(const Track& track, Index pulse, const Residual::Row& row) {
    const double delay = track.delay_of(period_, pulse);
    const Index origin = std::llround(delay);
    const Index count = period_.length + 2 * outer_;
    const Range window = shifted({0, count}, origin - outer_);
    near_.add(row, {origin - inner_, origin + period_.length + inner_});
    if (outer_ == inner_) wide_ = near_;
    if (outer_ != inner_) wide_.add(row, window);

    const double frequency = track.received_at(period_.times[pulse]);
    const std::vector<Complex64> bins = fft_.bins_of(
        {row.at(window.begin), count, ramp_.of(-frequency, 0, -real(count - 1) / 2, count)});
    if (code_bins_.empty() || !period_.train.has_one_code)
      code_bins_ = fft_.bins_of({period_.code(pulse), period_.length});
    add_spectra(bins.data(), code_bins_.data(), size_, real(row.usable_in(window)),
                received_.data(), passed_.data(), code_.data());
    if (!period_.train.has_one_code) return;

    const double turns = -track.turns_of(period_, pulse, real(origin));
    const double fraction = delay - real(origin);
    std::vector<Complex64> aligned(size_);
    const Index half = size_ / 2;
    const Complex64* shift = shift_.of(fraction / real(size_), 0, -real(half), size_);
    multiply_series(bins.data(), shift + half, half, aligned.data());
    multiply_series(&bins[half], shift, half, &aligned[half]);
    add_scaled(aligned.data(), narrowed(turned(turns)), size_, steady_.data());
    for (const Index end : {0, 1}) {
      add_scaled(row.at(origin + end * period_.length - kEdgeSamples / 2), narrowed(turned(turns)),
                 kEdgeSamples, &edges_[end * kEdgeSamples]);
    }
  }

  const Period& period_;
  double pulses_;
  Index inner_;  // The samples beyond either end of the echo that give the level,
  Index outer_;  // and that give the shape.
  Index size_;
  const CpuFft& fft_;
  Level near_;
  Level wide_;
  Powers received_;
  Powers passed_;  // By each pulse's own code.
  Powers code_;
  std::vector<Complex64> steady_;
  std::array<Complex64, 2 * kEdgeSamples> edges_{};
  std::vector<Complex64> code_bins_;
  PhaseRamp ramp_;
  PhaseRamp shift_;
};

double power_of(const Echo& echo) {
  double sum = 0;
  for (const Complex128 amplitude : echo.amplitudes) sum += power(amplitude);
  return sum / real(length_of(echo.amplitudes));
}

Powers gains_of(Index response, double delay, Index size, FftCache& ffts) {
  std::vector<Complex64> series(size);
  const Taps taps = taps_of(response, delay);
  for (Index k = 0; k < kTaps; ++k) series[k % size].re += static_cast<float>(taps.weights[k]);
  Powers gains = Powers::Zero(size);
  add_powers(ffts.transform(std::move(series)).data(), size, 1, gains.data());
  return gains;
}

}  // namespace

Noise measure_noise(Residual& residual, const Echo& echo) {
  const Period& period = residual.period;
  const Spectrum spectrum(residual, echo.track);
  double fitted = 0;
  double taps = 0;
  for (const Residual::Subtracted& one : residual.echoes()) {
    const Echo& other = one.echo;
    const double apart = std::abs(other.track.delay - echo.track.delay);
    const double overlap = spectrum.share_of_echo(apart);
    if (overlap == 0) continue;
    const bool may_be_noise = apart > 0 && power_of(other) < kSurelyEcho * spectrum.level();
    fitted += overlap * ((may_be_noise ? kValuesInPeak : 1) + real(length_of(other.amplitudes)));
    taps += overlap * real(length_of(other.correction));
  }
  Noise noise = spectrum.behind(Powers::Ones(spectrum.size()), fitted, taps);
  noise.matched = noise.power;
  noise.of_samples = spectrum.level();
  if (echo.response != kPlainResponse) {
    const Powers gains =
        gains_of(echo.response, echo.track.delay, spectrum.size(), period.recording.ffts);
    noise.matched = spectrum.behind(gains, fitted, taps).power;
  }
  const double by_noise = real(kEdgeSamples) * noise.power;
  if (period.waveform->coupling != 0 && spectrum.at_edges() > 2.5 * by_noise)
    noise.at_edges = spectrum.at_edges() - by_noise;
  const double gain = PulseWeights(period, echo.track).noise_gain;
  noise.power *= gain;
  noise.matched *= gain;
  return noise;
}

}  // namespace gpuproc::detect
