#pragma once

#include "ops/operation.hpp"
#include "ops/pulsed/search/grid.hpp"

namespace gpuproc {

/// The datasets of the row pass after /pulses, in this order.
enum PeakMap { kPeakPower, kPeakVelocity, kPeakAcceleration, kGateNoise, kPeakMaps };
constexpr std::array<const char*, kPeakMaps> kPeakMapNames{"peak_power", "peak_velocity",
                                                           "peak_acceleration", "noise"};

/// The peak over velocity and acceleration at each gate of each period. `grid` was designed for
/// `train`, or for one of which this has some of the gates and periods.
[[nodiscard]] std::unique_ptr<Computation> make_search(const PulseTrain& train,
                                                       const SearchGrid& grid,
                                                       const CleaningOptions& cleaning = {});

[[nodiscard]] Operation search_operation();

}  // namespace gpuproc
