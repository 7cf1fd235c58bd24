#include "ops/pulsed/simulate/scatterers.hpp"

#include <array>

#include "core/error.hpp"
#include "ops/pulsed/detection/receiver.hpp"
#include "ops/pulsed/detection/series.hpp"

namespace gpuproc {
namespace {

using detect::real;
using detect::turned;

double amplitude_of(const EchoScene& scene, double snr_db) {
  if (std::abs(snr_db) > 300) throw UsageError("an SNR of {} dB is outside -300 to 300", snr_db);
  const double reference = scene.noise_power > 0 ? scene.noise_power : 1;
  return std::sqrt(reference * std::pow(10, snr_db / 10) / real(scene.code_length));
}

double uniform(const RandomField& field, Index position) {
  return static_cast<double>(field.bits(position)) * 0x1p-64;
}

}  // namespace

double simulated_delay(const EchoScene& scene, double range) {
  const double delay = range * scene.gates.samples_per_unit;
  const Index last =
      scene.sweep_rate
          ? scene.samples - 1
          : (scene.stream ? scene.pulses * scene.period : scene.samples) - scene.code_length;
  if (!(delay >= 0 && delay <= real(last))) {
    throw UsageError("the range {} is a delay of {} samples, but delays from 0 to {} fit the echo",
                     range, delay, last);
  }
  return std::abs(delay - std::round(delay)) > 1e-6 ? delay : std::round(delay);
}

SimulatedCodes::SimulatedCodes(const EchoScene& scene)
    : length_(scene.code_length), baud_(scene.baud), phases_(scene.seed, kCode) {
  for (Index j = 0; scene.chirp && j < length_; ++j) {
    const double from_middle = real(j) - real(length_ - 1) / 2;
    chirp_.push_back(narrowed(
        turned(*scene.chirp / scene.sample_rate * from_middle * from_middle / real(2 * length_))));
  }
}

Complex64 SimulatedCodes::operator()(Index pulse, Index sample) const {
  if (!chirp_.empty()) return chirp_[sample];
  // Four phases, since a real code would hide a lost conjugate.
  constexpr std::array<Complex64, 4> kPhases{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
  return kPhases[phases_.bits(pulse * length_ + sample / baud_) >> 62U];
}

Scatterers::Scatterers(const EchoScene& scene, Index channel)
    : scene_(scene), codes_(scene), row_(scene.stream ? scene.period : scene.samples) {
  using Kind = Scatterer::Kind;
  // A passive radar's velocity is that of the whole path.
  const double wavelength = 2 * scene.range_per_second() / scene.carrier;
  for (const SimulatedTarget& one : scene.targets) {
    all_.push_back({Kind::target, simulated_delay(scene, one.range),
                    amplitude_of(scene, one.snr_db), -2 * one.velocity / wavelength,
                    -one.acceleration / wavelength});
    if (all_.size() <= scene.directions.size())
      all_.back().phase = scene.directions[all_.size() - 1].x * real(channel) / 2;
  }
  for (const SimulatedLine& one : scene.lines) {
    if (std::abs(one.frequency) > scene.sample_rate / 2) {
      throw UsageError("a line at {} Hz is beyond half the sample rate of {} Hz", one.frequency,
                       scene.sample_rate);
    }
    all_.push_back({Kind::line, simulated_delay(scene, one.range), amplitude_of(scene, one.snr_db),
                    one.frequency});
  }
  for (const SimulatedClutter& some : scene.clutter) {
    for (const double range : some.ranges.numbers()) {
      all_.push_back({.kind = Kind::clutter,
                      .delay = simulated_delay(scene, range),
                      .amplitude = amplitude_of(scene, some.snr_db),
                      .phase = uniform(RandomField(scene.seed, kClutter), length_of(all_))});
    }
  }
}

Scatterers::Meeting Scatterers::meeting(const Scatterer& scatterer, Index pulse,
                                        double sample) const {
  const double sent = real(pulse * scene_.period) + sample - scatterer.delay;
  if (!walks(scatterer)) return {scatterer.delay, scatterer.cycles(sent / scene_.sample_rate)};
  // The wave met the target half its delay before it arrived, and the target had moved on by then.
  double time = (sent + scatterer.delay / 2) / scene_.sample_rate;
  time += scatterer.cycles(time) / (2 * scene_.carrier);
  const double cycles = scatterer.cycles(time);
  return {scatterer.delay - cycles * scene_.sample_rate / scene_.carrier, cycles};
}

Complex128 Scatterers::gain(Index number, Index pulse) const {
  const Scatterer& scatterer = all_[number];
  double cycles = scatterer.phase + scene_.phase_noise / (std::numbers::sqrt2 * std::numbers::pi) *
                                        RandomField(scene_.seed, kPhaseNoise).noise(pulse).re;
  if (scatterer.kind == Scatterer::Kind::line)
    cycles += uniform(RandomField(scene_.seed, kFirstLine + number), pulse);
  Complex128 factor{1, 0};
  if (scatterer.kind == Scatterer::Kind::target && scene_.fading) {
    const Index draw = pulse / *scene_.fading * length_of(all_) + number;
    factor = widened(RandomField(scene_.seed, kFading).noise(draw));
  }
  if (scatterer.kind == Scatterer::Kind::clutter && scene_.clutter_spread > 0) {
    // Many parts, whose velocities are normally distributed.
    constexpr Index kParts = 16;
    const RandomField parts(scene_.seed, kClutterMotion);
    const double spread = 2 * scene_.clutter_spread * scene_.carrier / kSpeedOfLight;
    const double time = real(pulse * scene_.period) / scene_.sample_rate;
    factor = {};
    for (Index part = number * kParts; part < (number + 1) * kParts; ++part) {
      const double hertz = std::numbers::sqrt2 * spread * parts.noise(2 * part).re;
      factor =
          factor + turned(hertz * time + uniform(parts, 2 * part + 1)) * (1 / std::sqrt(kParts));
    }
  }
  return factor * turned(cycles) * scatterer.amplitude;
}

Complex64 Scatterers::sampled(Index pulse, double place) const {
  // A phase code holds each value for a sample, and a chirp is smooth.
  const detect::Taps taps =
      detect::taps_of(scene_.chirp ? detect::kPlainResponse : detect::kSharingResponse, place);
  Complex64 sum{};
  for (Index k = 0; k < detect::kTaps; ++k) {
    const Index sample = taps.first + k;
    if (taps.weights[k] != 0 && sample >= 0 && sample < scene_.code_length)
      sum = sum + codes_(pulse, sample) * static_cast<float>(taps.weights[k]);
  }
  return sum;
}

void Scatterers::add_sweep(Index number, Index pulse, Range elements, Complex64* out) const {
  const Scatterer& scatterer = all_[number];
  const double rate = scene_.sweep_rate.value();
  const Range samples = intersect(shifted(elements, -pulse * row_), {0, row_});
  // A beat is the sent sweep times the echo's conjugate.
  const Complex128 factor = conj(gain(number, pulse));
  for (Index i = samples.begin; i < samples.end; ++i) {
    const double time = (real(i) - real(row_) / 2) / scene_.sample_rate;
    const double cycles = scatterer.cycles(real(pulse * scene_.period) / scene_.sample_rate + time);
    const double start = scatterer.delay * scene_.delay_seconds();
    const double delay = start - (walks(scatterer) ? cycles / scene_.carrier : 0);
    Complex64& sum = out[pulse * row_ + i - elements.begin];
    sum = sum + narrowed(factor * turned(scene_.carrier * start - cycles +
                                         rate * delay * (time - delay / 2)));
  }
}

void Scatterers::add_pulse(Index number, Index pulse, Range elements, Complex64* out) const {
  const Scatterer& scatterer = all_[number];
  const bool is_still = scatterer.frequency == 0 && scatterer.chirp == 0;
  const bool is_whole =
      scatterer.delay == std::floor(scatterer.delay) && (is_still || !walks(scatterer));
  const auto arrival = [&](Index sample) {
    const double delay = meeting(scatterer, pulse, scatterer.delay + real(sample)).delay;
    return sample + static_cast<Index>(std::clamp(delay, -0x1p53, 0x1p53));
  };
  const Index skirt = is_whole ? 0 : detect::kHalfTaps + 1;
  const Index origin = pulse * row_;
  Range samples = intersect(shifted(elements, -origin),
                            {arrival(0) - skirt, arrival(scene_.code_length) + skirt});
  if (!scene_.stream) samples = intersect(samples, {0, row_});
  if (samples.empty()) return;
  const Complex128 factor = gain(number, pulse);
  out += origin + samples.begin - elements.begin;
  for (Index i = samples.begin; i < samples.end; ++i, ++out) {
    const Meeting met = is_still ? Meeting{scatterer.delay, 0} : meeting(scatterer, pulse, real(i));
    const Complex64 value = is_whole ? codes_(pulse, i - static_cast<Index>(met.delay))
                                     : sampled(pulse, real(i) - met.delay);
    *out = *out + value * narrowed(is_still ? factor : factor * turned(met.cycles));
  }
}

void Scatterers::add(Range elements, Complex64* out) const {
  const double duration = real(scene_.period * scene_.pulses) / scene_.sample_rate;
  for (Index number = 0; number < length_of(all_); ++number) {
    const Scatterer& one = all_[number];
    const double most_cycles =
        (std::abs(one.frequency) + std::abs(one.chirp) * duration) * duration;
    const double walked = walks(one) ? 2 * most_cycles * scene_.sample_rate / scene_.carrier : 0;
    const double slack = std::min(walked, 0x1p53) + 2 * detect::kHalfTaps;
    // In a stream, an echo may arrive after later pulses have been sent.
    const Index nearest = scene_.stream ? static_cast<Index>(one.delay - slack) : 0;
    const Index farthest =
        scene_.stream ? static_cast<Index>(one.delay + slack) + scene_.code_length : 0;
    for (Index pulse = std::max<Index>(0, elements.begin - farthest) / row_;
         pulse < scene_.pulses && pulse * row_ + nearest < elements.end; ++pulse) {
      scene_.sweep_rate ? add_sweep(number, pulse, elements, out)
                        : add_pulse(number, pulse, elements, out);
    }
  }
}

}  // namespace gpuproc
