#include "ops/pulsed/cleaning/advice.hpp"

#include <array>
#include <cmath>

#include "core/log.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/cleaning/clean_period.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"
#include "ops/pulsed/statistics.hpp"

namespace gpuproc {
namespace {

void warn_of_transmitter(const PulseTrain& train) {
  if (!train.echo_holds_tx || train.usable) return;
  const auto overlaps = [&train](Index delay) {
    const bool meets_next = train.is_stream && delay + train.code_length > train.least_spacing;
    return delay < train.code_length || meets_next;
  };
  const Index count = std::ranges::count_if(train.gates.delays, overlaps);
  if (count == 0) return;
  log::warning(
      "{} gates overlap --tx-window, where the recording holds the transmitter and no echo; say "
      "which samples are received data with --rx-window or --rx-mask",
      count);
}

/// The mean sample in each of a few stretches of the gates, over the first pulses. An offset is the
/// same in all of them, which a motionless echo is not.
class OffsetProbe {
 public:
  explicit OffsetProbe(const PulseTrain& train) : train_(train), code_(train.code_length) {
    const GateWindows gates(train.gates.delays, train.code_length);
    const Range all{gates.stretches().front().begin, gates.stretches().back().end};
    const Index end = train.next_recorded(0) + kMostPulses;
    for (Index pulse = end - kMostPulses;
         pulse < std::min(end, train.pulse_count) && count_ < kEnoughSamples; ++pulse) {
      if (read_code(train, pulse, code_.data()) == 0) continue;
      if (gain_ == 0) gain_ = gain_of_code();
      add_pulse(shifted(all, train.echo_start(pulse)));
    }
  }

  /// Its power over the noise's, if it is certainly there; otherwise 0.
  [[nodiscard]] double ratio() const {
    std::vector<float> real;
    std::vector<float> imaginary;
    std::vector<float> variances;
    for (const Stretch& stretch : stretches_) {
      if (stretch.count < 2) continue;
      const Complex128 mean = stretch.sum * (1 / stretch.count);
      real.push_back(static_cast<float>(mean.re));
      imaginary.push_back(static_cast<float>(mean.im));
      variances.push_back(static_cast<float>(stretch.energy / stretch.count - power(mean)));
    }
    const Complex128 offset{median_of(real), median_of(imaginary)};
    const auto agrees = [offset](const Stretch& stretch) {
      return stretch.count >= 2 &&
             power(stretch.sum * (1 / stretch.count) - offset) < power(offset) / 2;
    };
    const double noise = median_of(variances);
    const bool certain = power(offset) * static_cast<double>(count_) > 50 * noise &&
                         4 * std::ranges::count_if(stretches_, agrees) >= 3 * length_of(variances);
    return certain && noise > 0 ? power(offset) / noise : 0;
  }

  /// By how much one pulse's code raises an offset over the noise, at its strongest frequency.
  [[nodiscard]] double gain() const { return gain_; }

 private:
  static constexpr Index kStretches = 8;
  static constexpr Index kMostPulses = 128;
  static constexpr Index kEnoughSamples = 64 * kKiB;

  struct Stretch {
    Complex128 sum{};
    double energy = 0;
    double count = 0;
  };

  [[nodiscard]] double gain_of_code() const {
    const Index length = std::min(train_.code_length, kEnoughSamples);
    const double energy = energy_of(code_.data(), length);
    if (energy == 0) return 1;
    return std::max(power(sum_of(code_.data(), length)) / energy,
                    resolution_of(code_.data(), length));
  }

  void add_pulse(Range all) {
    const bool in_one_read = all.size() <= kEnoughSamples;
    if (in_one_read) read(all);
    for (Index i = 0; i < kStretches; ++i) {
      const Range positions = piece(share(all, kStretches, i), kEnoughSamples / kStretches, 0);
      if (positions.empty()) continue;
      if (!in_one_read) read(positions);
      add(positions, &samples_[in_one_read ? positions.begin - all.begin : 0], stretches_[i]);
    }
  }

  void read(Range positions) {
    samples_.resize(positions.size());
    read_flat(*train_.echo, positions, samples_.data());
  }

  void add(Range positions, const Complex64* samples, Stretch& stretch) {
    for (const Range run : finite_runs(usable_runs(train_, positions), positions, samples)) {
      const Complex64* first = &samples[run.begin - positions.begin];
      stretch.sum = stretch.sum + sum_of(first, run.size());
      stretch.energy += energy_of(first, run.size());
      stretch.count += static_cast<double>(run.size());
      count_ += run.size();
    }
  }

  const PulseTrain& train_;
  std::vector<Complex64> code_;
  std::vector<Complex64> samples_;
  std::array<Stretch, kStretches> stretches_;
  Index count_ = 0;
  double gain_ = 0;
};

void warn_of_offset(const PulseTrain& train, Index period, PulseSum sum) {
  if (train.cleaning && train.cleaning->options.remove_dc) return;
  const OffsetProbe probe(train);
  const auto pulses = static_cast<double>(std::min(period, train.pulse_count));
  // It shows once it is as large as the scatter that noise leaves in the result.
  const double gain = probe.gain() * (sum == PulseSum::coherent ? pulses : std::sqrt(pulses));
  if (probe.ratio() * gain < 1) return;
  log::warning(
      "the echo has a DC offset of {:.2g} times the noise power, which will show in the result; "
      "pass --remove-dc",
      probe.ratio());
}

}  // namespace

void advise_on_cleaning(const PulseTrain& train, Index period, PulseSum sum) {
  warn_of_transmitter(train);
  warn_of_offset(train, period, sum);
}

}  // namespace gpuproc
