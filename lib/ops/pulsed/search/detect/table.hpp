#pragma once

#include <array>

#include "io/csv.hpp"
#include "ops/pass.hpp"
#include "ops/pulsed/search/search_options.hpp"

namespace gpuproc {

/// The columns of /detections, in order.
enum DetectionColumn {
  kPeriod,
  kGate,
  kTime,
  kRange,
  kVelocity,
  kAcceleration,
  kSnr,
  kVelocityError,
  kAccelerationError,
  kDetectionColumns
};
using Detection = std::array<double, kDetectionColumns>;

[[nodiscard]] Table detection_table();

/// Adds the table, with its first `columns` columns, to `output`.
void write_detections(WrittenOutput& output, const std::vector<Detection>& rows,
                      const std::string& time_units, Index columns = kDetectionColumns);

/// The pass after all rows: joins the tables of the parts, if there are parts, and reports the
/// count. `written` is the number of rows that this process has already put in `output`.
Attributes gather_detections(PassContext& job, const SearchOptions& options, Index written);

/// Shards of release 0.1.0 hold only peaks, and `merge` has no samples. This finds in them the
/// targets that release did: the strongest gate within each code's length, over the median noise.
[[nodiscard]] std::vector<Detection> detect_in_released_shards(PassContext& job,
                                                               const SearchOptions& options);

}  // namespace gpuproc
