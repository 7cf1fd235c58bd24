#pragma once

#include "options/option_table.hpp"

namespace gpuproc {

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
  Sequence accelerations;  ///< m/s^2
  std::optional<Velocities> velocities;
  bool range_walk = false;
  double pfa = 1e-6;
  bool flip_doppler = false;
  bool no_conjugate = false;
  bool no_fused = false;

  void declare(OptionTable& table);
};

}  // namespace gpuproc
