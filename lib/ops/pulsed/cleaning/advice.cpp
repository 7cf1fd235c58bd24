#include "ops/pulsed/cleaning/advice.hpp"

#include <array>
#include <cmath>

#include "core/log.hpp"
#include "kernels/common/team_cpu.hpp"
#include "ops/pulsed/cleaning/host_pulses.hpp"
#include "ops/pulsed/resolution.hpp"
#include "ops/statistics.hpp"

namespace gpuproc {
namespace {

void warn_of_transmitter(const PulseTrain& train) {
  if (!train.echo_holds_tx || train.has_unusable()) return;
  const auto overlaps = [&train](Index delay) {
    const bool meets_next =
        train.places.is_stream && delay + train.code_length > train.places.spacing;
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
  OffsetProbe(const PulseTrain& train, ThreadPool& pool) {
    const Range all = hull_of(train.windows->stretches());
    const Index first = train.next_recorded(0);
    const Range probed = intersect({first, first + kMostPulses}, {0, train.pulse_count});
    if (probed.empty()) return;
    const Reading reading(train, {.delays = {all}});
    const CleaningOptions none;
    HostPulses host(reading, none, probed, pool);
    const Index batch = divide_up(kEnoughSamples / 8, all.size());
    for (Index i = 0; i < divide_up(probed.size(), batch) && count_ < kEnoughSamples; ++i) {
      add_pulses(host, piece(probed, batch, i), all);
    }
  }

  /// Its power over the noise's, if it is certainly there; otherwise 0.
  [[nodiscard]] double ratio() const {
    std::vector<float> real;
    std::vector<float> imaginary;
    std::vector<float> variances;
    for (const SampleSums& stretch : stretches_) {
      if (stretch.count < 2) continue;
      const Complex128 mean = stretch.sum * (1 / stretch.count);
      real.push_back(static_cast<float>(mean.re));
      imaginary.push_back(static_cast<float>(mean.im));
      variances.push_back(static_cast<float>(stretch.energy / stretch.count - power(mean)));
    }
    const Complex128 offset{median_of(real), median_of(imaginary)};
    const auto agrees = [offset](const SampleSums& stretch) {
      return stretch.count >= 2 &&
             power(stretch.sum * (1 / stretch.count) - offset) < power(offset) / 2;
    };
    const double noise = median_of(variances);
    const bool certain = power(offset) * count_ > 50 * noise &&
                         4 * std::ranges::count_if(stretches_, agrees) >= 3 * length_of(variances);
    return certain && noise > 0 ? power(offset) / noise : 0;
  }

  /// By how much one pulse's code raises an offset over the noise, at its strongest frequency.
  [[nodiscard]] double gain() const { return gain_; }

 private:
  static constexpr Index kStretches = 8;
  static constexpr Index kMostPulses = 128;
  static constexpr Index kEnoughSamples = 64 * kKiB;

  static SampleSums sums_in(View<const Complex64> samples) {
    return sums_of({0, samples.size()}, CpuTeam(), [samples](Index i) { return get(samples[i]); });
  }

  static double gain_of(View<const Complex64> whole) {
    const View<const Complex64> code = whole.part({0, std::min(whole.size(), kEnoughSamples)});
    const SampleSums sums = sums_in(code);
    if (sums.energy == 0) return 1;
    return std::max(power(sums.sum) / sums.energy, resolution_of(code, code.size()));
  }

  void add_pulses(HostPulses& host, Range pulses, Range all) {
    std::vector<Index> sent;
    host.for_each_code(pulses, false, [&](Index pulse, View<const Complex64> code, double energy) {
      if (energy > 0) sent.push_back(pulse - pulses.begin);
      if (energy > 0 && gain_ == 0) gain_ = gain_of(code);
      return true;
    });
    Range held;
    std::vector<Complex64> samples;
    for (Index i = 0; i < kStretches && !sent.empty(); ++i) {
      const Range delays = piece(share(all, kStretches, i), kEnoughSamples / kStretches, 0);
      if (delays.empty()) continue;
      const bool is_held = contains(held, delays) && !held.empty();
      if (!is_held) held = all.size() <= kEnoughSamples ? all : delays;
      samples.resize(pulses.size() * held.size());
      const View<Complex64, 2> rows{samples.data(), {pulses.size(), held.size()}};
      if (!is_held) host.read(pulses, held, rows);
      for (const Index row : sent) {
        const SampleSums sums = sums_in(rows[row].part(shifted(delays, -held.begin)));
        stretches_[i].add(sums);
        count_ += sums.count;
      }
    }
  }

  std::array<SampleSums, kStretches> stretches_;
  double count_ = 0;
  double gain_ = 0;
};

void warn_of_offset(const PulseTrain& train, Index period, PulseSum sum, ThreadPool& pool) {
  const OffsetProbe probe(train, pool);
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

void advise_on_cleaning(const PulseTrain& train, const CleaningOptions& options, Index period,
                        PulseSum sum, ThreadPool& pool) {
  warn_of_transmitter(train);
  if (!options.remove_dc) warn_of_offset(train, period, sum, pool);
}

}  // namespace gpuproc
