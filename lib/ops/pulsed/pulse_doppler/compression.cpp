#include "ops/pulsed/pulse_doppler/compression.hpp"

#include <cmath>

#include "kernels/pulse_doppler/kernel.hpp"
#include "ops/fft_choice.hpp"

namespace gpuproc {

Compression::Compression(const Periods& periods, Backend backend, bool allow_fused)
    : periods_(periods) {
  if (const std::optional<Sweep>& sweep = periods.train().sweep) {
    fft_length_ = sweep->nfft;
    return;
  }
  const Index code = periods.train().code_length;
  const Index sums = periods.train().windows->samples() - code + 1;
  // Costs count the multiply-adds of a direct sum.
  double least = static_cast<double>(periods.gates()) * static_cast<double>(code + 16);
  const Index longest = std::min(std::max(16 * code, 8 * kKiB), kLongestFft);
  for (Index length = 256; length <= longest; length *= 2) {
    if (length < code) continue;
    const bool fused =
        backend == Backend::cuda && allow_fused && std::ranges::count(kFusedSegments, length) > 0;
    // Around cuFFT, each segment goes through the GPU's memory five times.
    const double passes = backend == Backend::cuda && !fused ? 4 : 1;
    const auto points = static_cast<double>(length);
    const double cost = passes * static_cast<double>(divide_up(sums, length - code + 1)) * points *
                        (1.5 * std::log2(points) + 4);
    if (cost >= least) continue;
    least = cost;
    fft_length_ = length;
    is_fused_ = fused;
  }
}

Index Compression::most_samples(Index gates) const {
  if (periods_.train().sweep) return periods_.train().code_length;
  return std::min(periods_.train().windows->samples(),
                  periods_.most_samples(gates) + 2 * (hop() - 1));
}

GateTile Compression::tile_of(Range gates) const {
  if (periods_.train().sweep)
    return {std::make_shared<GateSet>(GateSet{gates, periods_.train().windows})};
  const GateWindows& all = *periods_.train().windows;
  const auto segment_of = [&](Index gate) { return all.offsets()[gate] / hop() * hop(); };
  const Index last_end = segment_of(gates.end - 1) + hop() - 1 + periods_.train().code_length;
  const Range packed{segment_of(gates.begin), std::min(last_end, all.samples())};
  if (packed.size() > std::numeric_limits<int>::max()) throw std::bad_alloc();

  const auto set = std::make_shared<GateSet>(GateSet{gates, periods_.train().windows});
  GateTile tile{set, std::vector<int>(packed.size(), -1)};
  for (Index gate = gates.begin; gate < gates.end; ++gate) {
    set->own_columns.push_back(all.offsets()[gate] - packed.begin);
    tile.gate_at[set->own_columns.back()] = static_cast<int>(gate - gates.begin);
  }
  if (packed.size() == all.samples()) return tile;

  // Each sample lies in the window of the last gate that starts at or before it.
  const std::vector<Index>& offsets = all.offsets();
  Index gate = std::ranges::upper_bound(offsets, packed.begin) - offsets.begin() - 1;
  std::vector<Index> delays;
  delays.reserve(packed.size());
  for (Index sample = packed.begin; sample < packed.end; ++sample) {
    if (gate + 1 < length_of(offsets) && offsets[gate + 1] == sample) ++gate;
    delays.push_back(periods_.train().gates.delays[gate] + sample - offsets[gate]);
  }
  set->windows = std::make_shared<GateWindows>(delays, 1);
  return tile;
}

}  // namespace gpuproc
