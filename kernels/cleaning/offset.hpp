#pragma once

#include "kernels/reader/block.hpp"

namespace gpuproc {

/// Consecutive periods that are cleaned together. A pulse before or after them is cleaned as the
/// nearest of them is.
struct PeriodRun {
  Range pulses;
  Index length = 1;  ///< The pulses in each period; the last may have fewer.

  [[nodiscard]] GPUPROC_HOST_DEVICE Index count() const { return divide_up(pulses.size(), length); }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index period_of(Index pulse) const {
    return (std::clamp(pulse, pulses.begin, pulses.end - 1) - pulses.begin) / length;
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Range pulses_of(Index period) const {
    return piece(pulses, length, period);
  }
};

/// The DC offsets of one period.
struct Offsets {
  Complex64 echo{};
  Complex64 tx{};
};

/// Subtracts each period's offset from its samples.
struct SubtractOffsetKernel {
  BlockSamples block;
  PeriodRun periods;
  const Offsets* offsets;

  [[nodiscard]] Extent cells() const { return block.by_tile(); }
  [[nodiscard]] Index cell_work() const { return block.tile_work(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index tile_number, const Team& team) const {
    const Tile tile = block.tiles[tile_number];
    const auto samples = block.by_delay(row, tile);
    const Complex64 offset = offsets[periods.period_of(block.first_pulse + row)].echo;
    team.each(tile.delays(),
              [&](Index delay) { put(samples[delay], get(samples[delay]) - offset); });
  }
};

/// What a code loses. A code of zeros is a pulse that was not sent, and stays so.
template <class Team>
GPUPROC_HOST_DEVICE Complex64 offset_of_code(View<const Complex64> code, Complex64 offset,
                                             const Team& team) {
  if (is_zero(offset) || !is_zero(code[0])) return offset;
  const unsigned was_sent = team.reduce(
      Range{0, code.size()}, 0U, [](unsigned a, unsigned b) { return a | b; },
      [&](Index j) { return is_zero(get(code[j])) ? 0U : 1U; });
  return kept_if(was_sent != 0, offset);
}

/// Subtracts each period's offset from its codes.
struct SubtractCodeOffsetKernel {
  BlockCodes codes;
  PeriodRun periods;
  const Offsets* offsets;

  [[nodiscard]] Extent cells() const { return {codes.values.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return codes.length(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const View<Complex64> code = codes.values[row];
    const Complex64 offset =
        offset_of_code(code, offsets[periods.period_of(codes.senders.begin + row)].tx, team);
    team.sync();
    team.each({0, code.size()}, [&](Index j) { put(code[j], get(code[j]) - offset); });
  }
};

}  // namespace gpuproc
