#pragma once

#include "kernels/cleaning/offset.hpp"

/// The least-squares fit of an echo by motionless copies of what was sent, one for each delay:
///
///     z(t) = sum over d of h[d] * sent(t - d).
///
/// All sums are in double precision, since the amplitudes of an oversampled code's delays nearly
/// cancel.
namespace gpuproc {

/// What was sent around a block's pulses. Unknown samples of a code count as zero.
struct ClutterModel {
  BlockSamples block;
  BlockCodes codes;
  Range delays;
  PeriodRun periods;
  const Offsets* offsets;

  /// A code as one pulse hears it, to be indexed by that pulse's delays.
  struct Sent {
    const Complex64* code;
    Range delays;
    Complex64 offset;
    [[nodiscard]] GPUPROC_HOST_DEVICE Complex128 operator[](Index delay) const {
      return widened(finite_or_zero(get(code[delay - delays.begin]) - offset));
    }
  };

  /// Calls visit(sent) for each code that was sent at some of the delays `during` of a pulse.
  template <class Team, class Visit>
  GPUPROC_HOST_DEVICE void for_each_sent(Index row, Range during, const Team& team,
                                         const Visit& visit) const {
    const Index pulse = block.first_pulse + row;
    const Complex64 offset = offsets[period_of(row)].tx;
    codes.for_each_at(block.places, pulse, during, [&](Index, const Complex64* code, Index delay) {
      const Range own = shifted({0, codes.length()}, delay);
      if (intersect(own, during).empty()) return;
      visit(Sent{code, own, offset_of_code({code, {own.size()}}, offset, team)});
    });
  }

  /// A block that is fitted holds consecutive delays.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range block_delays() const {
    return shifted({0, block.values.shape[1]}, block.tiles[0].delay);
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index period_of(Index row) const {
    return periods.period_of(block.first_pulse + row);
  }
  /// The samples from one row's start to another's.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index lag(Index from, Index to) const {
    return block.places.start(block.first_pulse + to) -
           block.places.start(block.first_pulse + from);
  }
  /// The block's rows that belong to one of the `periods`.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range rows_of(Index period) const {
    return intersect({0, block.values.shape[0]},
                     shifted(periods.pulses_of(period), -block.first_pulse));
  }
};

}  // namespace gpuproc
