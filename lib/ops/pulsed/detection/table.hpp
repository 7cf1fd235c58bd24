#pragma once

#include <array>
#include <atomic>

#include "core/sink.hpp"
#include "io/csv.hpp"

namespace gpuproc {

/// All that is known of a detection. A command's table has some of these columns, in its own order.
enum DetectionColumn {
  kPeriod,
  kGate,
  kTime,
  kRange,
  kFrequency,
  kVelocity,
  kAcceleration,
  kSnr,
  kRangeError,
  kVelocityError,
  kAccelerationError,
  kDetectionColumns
};
using Detection = std::array<double, kDetectionColumns>;

/// Those of the output's axes.
struct DetectionUnits {
  [[nodiscard]] static DetectionUnits of(const Layout& layout);

  std::string time = "s";
  std::string range = "m";
  std::string frequency = "Hz";
};

[[nodiscard]] Table detection_table(const std::vector<DetectionColumn>& columns,
                                    const DetectionUnits& units = {});

/// One job's table, to which the followers of its shares each write their own rows.
struct DetectionTable {
  void write(WrittenOutput& output, const std::vector<Detection>& detections);

  std::vector<DetectionColumn> columns;
  DetectionUnits units;
  std::atomic<Index> rows = 0;  ///< That have been written.
};

}  // namespace gpuproc
