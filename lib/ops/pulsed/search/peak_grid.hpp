#pragma once

#include "ops/follower.hpp"
#include "ops/pulsed/detection/directions.hpp"
#include "ops/pulsed/search/grid.hpp"

namespace gpuproc {

/// What detection holds for each gate of a period.
constexpr Index kDetectionBytesPerGate = 64;

/// Writes the targets of the periods that begin in a share of the rows. It starts from their peaks,
/// and refers to its arguments.
[[nodiscard]] std::unique_ptr<Follower> detect_in_peaks(const PulseTrain& train,
                                                        const CleaningOptions& cleaning,
                                                        const SearchGrid& grid,
                                                        const detect::Receivers* receivers,
                                                        const Share& share, DetectionTable& table);

/// Shards of release 0.1.0 hold only peaks, and `merge` has no samples. This finds in them the
/// targets that release did: the strongest gate within each code's length, over the median noise.
/// Its rows end before the errors.
[[nodiscard]] std::vector<double> detect_in_released_shards(PassContext& job,
                                                            const SearchOptions& options);

}  // namespace gpuproc
