#pragma once

#include <array>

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

void write_detections(WrittenOutput& output, const std::vector<DetectionColumn>& columns,
                      const DetectionUnits& units, const std::vector<Detection>& detections);

}  // namespace gpuproc
