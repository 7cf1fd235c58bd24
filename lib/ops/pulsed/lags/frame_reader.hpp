#pragma once

#include <string>

#include "ops/pulsed/cleaning/noise_levels.hpp"
#include "ops/pulsed/lags/downsampler.hpp"
#include "ops/pulsed/lags/lag_geometry.hpp"
#include "ops/pulsed/lags/power_by_place.hpp"

namespace gpuproc {

/// All that makes the products whose first sample lies between one pulse's start and the next's.
/// Echoes of earlier pulses are part of it, and so are later pulses within the longest lag.
struct Frame {
  // Its rows of a LagBatch.
  Complex64* samples;
  Complex64* sent;
  int* places;

  bool valid = false;
  Range times;             ///< Of its products, as a PulseGroup has them.
  std::string pattern;     ///< Equal for frames that can be in one group.
  std::vector<bool> kept;  ///< With --outliers: the gates in which the pulse counts.
  NoiseLevels::Sums levels;
  double code_kept = 1;  ///< The share of the code's power that downsampling leaves.
};

/// Reads and cleans the frames of one period. Several threads may use it at once.
class FrameReader {
 public:
  /// The host memory that it takes to set up, and for each thread that reads.
  [[nodiscard]] static Index bytes_for(const PulseTrain& train, const LagGeometry& geometry,
                                       Index pulses, Index threads);

  FrameReader(const PulseTrain& train, Range pulses, const LagGeometry& geometry,
              const Downsampler& downsample);

  /// One thread's buffers, and the powers of the samples that it has read.
  struct Scratch {
    PowerByPlace powers;
    std::vector<Complex64> raw;
    std::vector<Complex64> samples;
    std::vector<Complex64> sent;
    std::vector<char> usable;
  };
  void read(Index pulse, Frame& frame, Scratch& scratch) const;

  std::optional<NoiseLevels> levels;

 private:
  [[nodiscard]] bool read_code(Index pulse, Range times, Frame& frame, Scratch& scratch) const;
  [[nodiscard]] bool read_echo(Index pulse, Index end_time, Frame& frame, Scratch& scratch) const;
  void reject_outliers(Index pulse, Range positions, Frame& frame, Scratch& scratch) const;

  CleanPeriod period_;
  const LagGeometry& geometry_;
  const Downsampler& downsample_;
  std::optional<OutlierLimits> outliers_;
};

}  // namespace gpuproc
