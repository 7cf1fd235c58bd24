#include "ops/pulsed/cleaning/needed_cleaning.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "core/log.hpp"
#include "ops/pulsed/cleaning/host_pulses.hpp"
#include "ops/pulsed/cleaning/offset_probe.hpp"
#include "ops/pulsed/cleaning/shut_receiver.hpp"
#include "ops/pulsed/resolution.hpp"

namespace gpuproc {
namespace {

constexpr Index kFewestSamples = 64 * kKiB;
constexpr Index kMostSamples = 2 * kMiB;

/// By how much one pulse's code raises an offset over the noise, at its strongest frequency.
double gain_of_code(const PulseTrain& train) {
  constexpr int kMostTried = 8;
  double gain = 1;
  int tried = 0;
  for_first_codes(train, [&](View<const Complex64> whole) {
    const View<const Complex64> code = whole.part({0, std::min(whole.size(), kFewestSamples)});
    const SampleSums sums = sums_in(code);
    if (sums.energy == 0) return ++tried < kMostTried;
    gain = std::max(power(sums.sum) / sums.energy, resolution_of(code, code.size()));
    return false;
  });
  return gain;
}

/// The more a job raises an offset, the more samples it takes to rule out one that would show.
Index samples_to_probe(const PulseTrain& train, double gain) {
  const Index affordable = capped_product(train.pulse_count, train.windows->samples()) / 16;
  const auto wanted = static_cast<Index>(std::min(16 * gain, double{kMostSamples}));
  return std::max(kFewestSamples, std::min(wanted, affordable));
}

/// It shows long before it reaches the scatter that noise leaves in the result, and whatever the
/// gain, it adds its power to the noise.
bool would_show(double ratio, double gain) { return ratio * std::max(gain, 10.0) >= 0.3; }

/// A long period would be read twice for its offset, though a small part of it leaves an error
/// that cannot show.
std::optional<Index> pulses_for_offset(Index samples_of_pulse, Index period, double gain) {
  constexpr Index kFewestPulses = 2048;
  const double needed = 1000 * gain / static_cast<double>(samples_of_pulse);
  const Index pulses = std::max(kFewestPulses, static_cast<Index>(std::min(needed, 1e15)));
  return 4 * pulses <= period ? std::optional(pulses) : std::nullopt;
}

void add_rx_windows(CleaningOptions& options, const PulseTrain& train, ThreadPool& pool) {
  if (!options.rx_windows.empty() || train.rx_mask) return;
  options.rx_windows = find_rx_windows(train, pool);
  if (options.rx_windows.empty()) return;
  std::vector<std::string> windows;
  windows.reserve(options.rx_windows.size());
  for (const Range window : options.rx_windows) {
    windows.push_back(std::get<std::string>(spelling_of(window).value()));
  }
  log::info("the receiver gives zeros but for the samples {} of each pulse (see --rx-window)",
            join(windows, ","));
}

}  // namespace

void add_needed_cleaning(CleaningOptions& options, const PulseTrain& train, Index period,
                         PulseSum sum, ThreadPool& pool) {
  const bool offset_is_open = !options.remove_dc && !options.keep_dc;
  const bool window_is_open = options.rx_windows.empty() && !train.rx_mask;
  if (!offset_is_open && !window_is_open) return;
  const double code_gain = gain_of_code(train);
  const auto pulses = static_cast<double>(std::min(period, train.pulse_count));
  const double gain = code_gain * (sum == PulseSum::coherent ? pulses : std::sqrt(pulses));
  const Index samples = samples_to_probe(train, gain);

  // A clean recording is read only where the gates are.
  const OffsetProbe gates(train, hull_of(train.windows->stretches()), samples, pool);
  const bool is_suspect = offset_is_open && would_show(gates.ratio(), gain);
  // Subtracting an offset would make an echo of the zeros, wherever they are.
  if (gates.saw_zeros() || is_suspect || options.remove_dc) add_rx_windows(options, train, pool);
  if (!offset_is_open || (!is_suspect && gates.has_verdict())) return;

  PulseTrain received = train;
  received.rx_windows = options.rx_windows;
  const Range delays = common_delays(train);
  const OffsetProbe all(received, delays, samples, pool);
  // A motionless echo of a plain pulse is as constant as an offset, for as long as it lasts.
  const bool is_plain = 2 * code_gain > static_cast<double>(train.code_length);
  const bool may_be_echo = is_plain && all.quiet_delays().size() <= train.code_length * 9 / 8;
  if (!would_show(all.ratio(), gain) || may_be_echo) return;
  options.remove_dc = true;
  std::string where;
  if (all.saw_echo()) {
    options.dc_window = shifted(all.quiet_delays(), train.places.tx_offset);
    where = fmt::format(", by its samples {}:{}", options.dc_window->begin, options.dc_window->end);
  }
  options.dc_pulses = pulses_for_offset(all.quiet_delays().size(), period, gain);
  if (options.dc_pulses) where += fmt::format(", by {} of its pulses", *options.dc_pulses);
  log::info(
      "removing each period's DC offset of about {:.3g} times the noise power{} (see --keep-dc)",
      all.ratio(), where);
}

}  // namespace gpuproc
