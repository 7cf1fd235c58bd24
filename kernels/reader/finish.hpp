#pragma once

#include "kernels/reader/block.hpp"

namespace gpuproc {

/// Makes a block ready for transforms, which must not meet a NaN. A pulse whose scale is zero is
/// not valid, and becomes zeros.
struct FinishKernel {
  BlockSamples block;
  BlockCodes codes;
  const float* window;   ///< The taper over each code; null for none.
  const double* scales;  ///< The factor by which each pulse's code is multiplied.
  bool conjugate;
  bool has_missing;  ///< The samples of valid pulses may still be NaN.
  /// A row for each pulse; or one row, if the pulses share their code and all its scales are equal.
  View<Complex64, 2> finished_codes;
  Index first_valid;  ///< The pulse that makes a shared row.

  /// The last columns are the pieces of the code.
  [[nodiscard]] Extent cells() const {
    return {block.values.shape[0], block.tiles.size() + divide_up(codes.length(), Tile::kLongest)};
  }
  [[nodiscard]] Index cell_work() const { return has_missing ? block.tile_work() : 256; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index column, const Team& team) const {
    const double scale = scales[row];
    if (column >= block.tiles.size()) {
      const Range part = piece({0, codes.length()}, Tile::kLongest, column - block.tiles.size());
      if (finished_codes.shape[0] > 1 || row == first_valid) finish_code(row, part, scale, team);
      return;
    }
    if (scale != 0 && !has_missing) return;
    const Tile tile = block.tiles[column];
    const auto samples = block.by_delay(row, tile);
    team.each(tile.delays(), [&](Index delay) {
      const Complex64 z = get(samples[delay]);
      put(samples[delay], kept_if(is_finite(z) && scale != 0, z));
    });
  }

  template <class Team>
  GPUPROC_HOST_DEVICE void finish_code(Index row, Range part, double scale,
                                       const Team& team) const {
    const Complex64* code = codes.values[codes.row_of(block.first_pulse + row)];
    Complex64* out = finished_codes[finished_codes.shape[0] > 1 ? row : 0];
    const double imaginary_scale = conjugate ? -scale : scale;
    const auto store = [&](Index j, Complex64 z) {
      put(out[j], narrowed({z.re * scale, z.im * imaginary_scale}));
    };
    if (scale == 0) return team.each(part, [&](Index j) { put(out[j], {}); });
    if (window == nullptr) return team.each(part, [&](Index j) { store(j, get(code[j])); });
    team.each(part, [&](Index j) { store(j, get(code[j]) * window[j]); });
  }
};

}  // namespace gpuproc
