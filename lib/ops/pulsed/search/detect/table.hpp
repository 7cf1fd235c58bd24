#pragma once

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

[[nodiscard]] Table detection_table(const std::string& time_units);

/// The pass after all rows: joins the tables of the parts, if there are parts, and reports the
/// count. `written` is the number of rows that this process has already put in `output`.
Attributes gather_detections(PassContext& job, const SearchOptions& options, Index written);

/// Shards of release 0.1.0 hold only peaks, and `merge` has no samples. This finds in them the
/// targets that release did: the strongest gate within each code's length, over the median noise.
/// Its rows end before the errors.
[[nodiscard]] std::vector<double> detect_in_released_shards(PassContext& job,
                                                            const SearchOptions& options);

}  // namespace gpuproc
