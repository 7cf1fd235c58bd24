#pragma once

#include "ops/pulsed/periods/compiled_fft.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// What is searched by default, in m/s and m/s^2. Nothing in orbit about the Sun meets us faster.
constexpr double kFastestTarget = 75e3;
constexpr double kHardestAcceleration = 200;
constexpr Index kMostAccelerations = Index{1} << 20;

/// From `low` to `high` m/s, both included.
struct Velocities {
  double low = 0;
  double high = 0;
};
[[nodiscard]] Json spelling_of(Velocities velocities);

struct SearchOptions {
  std::optional<Index> coherent;  ///< Pulses in a period.
  Index decimation = 1;
  bool auto_decimation = false;
  std::optional<Index> nfft;
  /// In m/s^2. Each stands for those within half a step, and a lone one has a step of 0.
  std::optional<Sequence> accelerations;
  std::optional<Velocities> velocities;
  bool range_walk = false;
  bool no_range_walk = false;
  double pfa = 1e-6;
  bool flip_doppler = false;
  bool no_conjugate = false;
  bool no_fused = false;
  Index compile_from = CompiledFft::kFewestPoints;  ///< Only the selftest changes it.

  void declare(OptionTable& table);
};

}  // namespace gpuproc
