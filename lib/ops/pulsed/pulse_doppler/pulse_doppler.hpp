#pragma once

#include <mutex>

#include "ops/operation.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"
#include "ops/pulsed/pulse_doppler/doppler_options.hpp"

namespace gpuproc {

struct DetectedCell {
  Index period;
  Index gate;
  Index line;
  float snr;
};

/// What the row pass finds. Safe for several threads.
class DetectedCells {
 public:
  void add(const std::vector<DetectedCell>& cells);
  /// Removes those of `periods`, and returns them by period, gate and line.
  [[nodiscard]] std::vector<DetectedCell> take(Range periods);

 private:
  std::mutex mutex_;
  std::vector<DetectedCell> cells_;
};

/// The range-Doppler map and the detections of each period. A row is a pulse, and a period is made
/// by the chunk that holds its first. `options` have been fitted to the train.
[[nodiscard]] std::unique_ptr<Computation> make_pulse_doppler(const PulseTrain& train,
                                                              PulseDopplerOptions options,
                                                              std::shared_ptr<DetectedCells> found,
                                                              const CleaningOptions& cleaning = {});

[[nodiscard]] Operation pulse_doppler_operation();

}  // namespace gpuproc
