#pragma once

#include "ops/pulsed/search/detect/table.hpp"
#include "ops/pulsed/search/grid.hpp"

namespace gpuproc {

/// What detect_targets() holds for each gate of a period.
constexpr Index kDetectionBytesPerGate = 64;

/// The pass after each share of the rows: the table's rows for the periods that begin in it, by
/// period and then strongest first. It starts from the peaks in the share's output.
[[nodiscard]] std::vector<double> detect_targets(const PulseTrain& train,
                                                 const CleaningOptions& cleaning,
                                                 const SearchGrid& grid, PassContext& job);

}  // namespace gpuproc
