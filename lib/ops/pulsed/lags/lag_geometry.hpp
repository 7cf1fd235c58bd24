#pragma once

#include "kernels/lags/kernel.hpp"
#include "ops/pulsed/lags/lags.hpp"

namespace gpuproc {

/// Which samples make lag products, and how large their equations are. Its times and delays count
/// downsampled samples, and times do so from a pulse's start.
struct LagGeometry {
  /// Throws UsageError if the gates do not suit lag profiles, or the equations are past the limit.
  LagGeometry(const PulseTrain& train, const LagOptions& options);

  [[nodiscard]] Index gates() const { return length_of(edges) - 1; }
  [[nodiscard]] Index longest_lag() const { return lags.back().samples; }
  /// `edges` must be those that write_edges() gives.
  [[nodiscard]] LagGrid grid(const Lag* device_lags, const int* device_edges) const;
  void write_edges(int* out) const;

  Index downsample;
  Index channels;  ///< Two for a cross-correlation.
  bool decode;
  std::vector<Index> edges;  ///< Each gate's first delay, and the end of the last gate.
  /// The gates that were asked for. *Guard gates* follow them, which are solved for and dropped.
  Index shown;
  Index nearest;  ///< A product's nearest scatterer lies in one of the first so many gates.
  std::vector<Lag> lags;
  Range code;   ///< The times of a pulse's own tx.
  Range times;  ///< The times at which the first sample of a product may lie.
  /// The times of the transmitted samples whose echoes from the gates can reach those products.
  Range sent_times;
  Index most_lit = 0;
  Index widest_band = 1;
  Index system_values = 0;  ///< The number of values in the systems of all lags together.

 private:
  /// Adds guard gates up to the delay `end`. Each is a multiple of the last gate's width, and
  /// the width doubles wherever the guards before it span `fine` delays and `lasting` such widths.
  void add_guards(Index end, Index fine, Index lasting);
};

}  // namespace gpuproc
