#pragma once

#include <array>
#include <atomic>

#include "core/sink.hpp"
#include "io/csv.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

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
  kDirectionX,
  kDirectionY,
  kDirectionXError,
  kDirectionYError,
  kChannelValues,
  kDetectionColumns
};

struct Detection {
  [[nodiscard]] double& operator[](DetectionColumn column) { return numbers[column]; }
  [[nodiscard]] double operator[](DetectionColumn column) const { return numbers[column]; }

  std::array<double, kChannelValues> numbers{};
  std::vector<Complex64> channel_values;
};

/// The table's units, which are those of the output's axes.
struct DetectionUnits {
  [[nodiscard]] static DetectionUnits of(const Layout& layout);

  std::string time = "s";
  std::string range = "m";
  std::string frequency = "Hz";
};

/// `columns`, and then those that a job with several channels may have.
[[nodiscard]] std::vector<DetectionColumn> with_channel_columns(
    std::vector<DetectionColumn> columns, bool has_antennas = true);

[[nodiscard]] Table detection_table(const std::vector<DetectionColumn>& columns,
                                    const DetectionUnits& units = {});

/// One job's table, to which the followers of its shares each write their own rows.
struct DetectionTable {
  /// Adds the columns that the channels of `train` give, if it has several.
  void add_channels(const PulseTrain& train);
  void write(WrittenOutput& output, const std::vector<Detection>& detections);

  std::vector<DetectionColumn> columns;
  DetectionUnits units;
  std::vector<double> channels;
  std::atomic<Index> rows = 0;  ///< That have been written.
};

}  // namespace gpuproc
