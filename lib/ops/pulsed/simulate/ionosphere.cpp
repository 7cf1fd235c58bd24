#include "ops/pulsed/simulate/ionosphere.hpp"

#include "core/random.hpp"
#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
/// The standard deviation of a shoulder, over its distance from the middle.
constexpr double kWidth = 0.5;
enum RandomStream : Index { kAmplitudes = -2, kFrequencies = -3 };

Complex128 turned_by(double cycles) { return {std::cos(kTurn * cycles), std::sin(kTurn * cycles)}; }

}  // namespace

void IonosphereOptions::declare(OptionTable& table) {
  table.section("Ionosphere");
  table.flag("ionosphere", wanted, "Incoherent scatter from all the gates");
  table.value("peak", "RANGE", peak, values::real,
              "The range of the highest density; default a third of the way through the gates");
  table.value("scale-height", "RANGE", scale, values::positive_real,
              "The density's scale height; default a tenth of the gates' span");
  table.value(
      "scatter-db", "DB", snr_db, values::real,
      "A received sample's scatter over its noise, were all as dense as the peak; default 0");
  table.value("ion-line", "HZ", line, values::positive_real,
              "The distance from the ion line's middle to each shoulder; default 2 cycles in a "
              "code's length");
  table.value("drift", "V", drift, values::real,
              "The plasma's velocity in m/s, positive receding; default 100");
}

void IonosphereOptions::complete(const Gates& gates, Index code_length, double sample_rate) {
  if (!wanted) {
    if (!peak && !scale && !snr_db && !line && !drift) return;
    throw UsageError(About{"ionosphere"}, "the options that describe one need --ionosphere");
  }
  if (!std::ranges::is_sorted(gates.delays)) throw UsageError("--ionosphere needs rising --ranges");
  const double span = gates.ranges.back() - gates.ranges.front();
  peak = peak.value_or(gates.ranges.front() + span / 3);
  scale = scale.value_or(span > 0 ? span / 10 : 1);
  snr_db = snr_db.value_or(0);
  line = line.value_or(sample_rate * std::min(0.25, 2 / static_cast<double>(code_length)));
  drift = drift.value_or(100);
  if (std::abs(*snr_db) > 300) throw UsageError("--scatter-db {} is outside -300 to 300", *snr_db);
  if (*line > sample_rate / 2) {
    throw UsageError("--ion-line {} is beyond half the sample rate of {} Hz", *line, sample_rate);
  }
}

Ionosphere::Ionosphere(const IonosphereOptions& options, const Gates& gates, const Radar& radar)
    : radar_(radar),
      edges_(gates.delays),
      shoulder_(options.line.value_or(0) / radar.sample_rate),
      shift_(-2 * options.drift.value_or(0) / radar.wavelength / radar.sample_rate) {
  edges_.push_back(edges_.size() == 1 ? edges_[0] + 1
                                      : 2 * edges_.back() - edges_[edges_.size() - 2]);
  const double strongest = (radar.noise_power > 0 ? radar.noise_power : 1) *
                           std::pow(10, options.snr_db.value_or(0) / 10) /
                           static_cast<double>(radar.code_length);
  for (const double range : gates.ranges) {
    const double height = (range - options.peak.value_or(0)) / options.scale.value_or(1);
    powers_.push_back(strongest * std::exp((1 - height - std::exp(-height)) / 2));
  }
}

Complex128 Ionosphere::correlation(Index lag) const {
  const double angle = kTurn * shoulder_ * static_cast<double>(lag);
  return turned_by(shift_ * static_cast<double>(lag)) *
         (std::cos(angle) * std::exp(-kWidth * kWidth * angle * angle / 2));
}

/// In each pulse, a delay has one random frequency from the spectrum. That gives the ACF exactly,
/// and the many delays in a sample make it Gaussian.
void Ionosphere::add_echo(Index pulse, const std::vector<Complex64>& code, Range some,
                          Complex64* out) const {
  constexpr Index kRun = 64;  // Phases start afresh at fixed places, whatever `some` is.
  const RandomField amplitudes(radar_.seed, kAmplitudes);
  const RandomField frequencies(radar_.seed, kFrequencies);
  const Index length = radar_.code_length;
  const Range delays =
      intersect({edges_.front(), edges_.back()}, {some.begin - length + 1, some.end});
  Index gate = std::ranges::upper_bound(edges_, delays.begin) - edges_.begin() - 1;
  for (Index delay = delays.begin; delay < delays.end; ++delay) {
    while (delay >= edges_[gate + 1]) ++gate;
    const Index place = pulse * edges_.back() + delay;
    const Complex128 amplitude = widened(amplitudes.noise(place)) * std::sqrt(powers_[gate]);
    const Complex64 random = frequencies.noise(place);
    const double frequency =
        shift_ + shoulder_ * ((random.re > 0 ? 1 : -1) + kWidth * std::numbers::sqrt2 * random.im);
    const Complex128 step = turned_by(frequency);
    const Range wanted = intersect({0, length}, {some.begin - delay, some.end - delay});
    for (Index first = wanted.begin / kRun * kRun; first < wanted.end; first += kRun) {
      Complex128 value = amplitude * turned_by(frequency * static_cast<double>(first));
      for (Index j = first; j < std::min(first + kRun, wanted.end); ++j, value = value * step) {
        if (j < wanted.begin) continue;
        Complex64& sample = out[delay + j - some.begin];
        sample = sample + code[j] * narrowed(value);
      }
    }
  }
}

}  // namespace gpuproc
