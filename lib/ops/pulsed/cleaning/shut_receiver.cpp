#include "ops/pulsed/cleaning/shut_receiver.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <vector>

namespace gpuproc {

bool has_run_of_zeros(View<const Complex64> samples) {
  // Every such run covers a multiple of its length, so the other samples need no look.
  for (Index i = 0; i < samples.size(); i += kShortestShutRun) {
    Range run{i, i};
    while (run.end < samples.size() && is_zero(samples[run.end])) ++run.end;
    while (!run.empty() && run.begin > 0 && is_zero(samples[run.begin - 1])) --run.begin;
    if (run.size() >= kShortestShutRun) return true;
  }
  return false;
}

Stretches find_rx_windows(const PulseTrain& train, ThreadPool& pool) {
  constexpr Index kLongestPulse = 4 * kMiB;
  constexpr Index kCell = 32 * kKiB;
  constexpr Index kFewestPulses = 8;
  const Range delays = common_delays(train);
  if (delays.size() > kLongestPulse || train.pulse_count < kFewestPulses) return {};
  Survey survey{.pulses = 2 * kFewestPulses, .only_valid = true};
  for (Index i = 0; i < divide_up(delays.size(), kCell); ++i) {
    survey.cells.push_back(piece(delays, kCell, i));
  }
  std::vector<std::uint8_t> heard(delays.size());
  Index pulses = 0;
  std::mutex counting;
  survey.look(train, pool, [&](Index /*run*/, Index cell, View<const Complex64> samples) {
    const std::scoped_lock lock(counting);
    pulses += cell == 0 ? 1 : 0;
    for (Index i = 0; i < samples.size(); ++i) {
      if (!is_zero(finite_or_zero(samples[i]))) ++heard[cell * kCell + i];
    }
  });

  // One pulse may be heard where the others are not, as its period may be longer.
  Stretches open;
  Index received = 0;
  for (Index i = 0; i < delays.size(); ++i) {
    if (heard[i] <= 1) continue;
    if (open.empty() || i - open.back().end >= kShortestShutRun) open.push_back({i, i});
    open.back().end = i + 1;
    received += heard[i];
  }
  if (pulses < kFewestPulses || open.empty()) return {};
  // An echo without noise has zeros too. A receiver's noise fills most of the period.
  const Index samples = samples_in(open);
  const bool is_noise = 2 * samples > delays.size() && 10 * received > 9 * samples * pulses &&
                        std::ranges::max(open, {}, &Range::size).size() > 2 * train.code_length;
  const Index transmitter = train.blanks_tx ? train.code_length : 0;
  if (!is_noise || delays.size() - samples - transmitter < kShortestShutRun) return {};
  if (open.back().end == delays.size()) open.back().end = kHuge;
  return open;
}

}  // namespace gpuproc
