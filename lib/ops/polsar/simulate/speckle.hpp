#pragma once

#include <optional>

#include "ops/operation.hpp"

namespace gpuproc::polsar {

/// Pixels for each resolution cell.
struct Oversampling {
  double rows = 1;
  double columns = 1;
};

struct SimulatedScene {
  Extent shape{600, 800};
  Index seed = 0;
  Index date = 0;
  Index change_date = 1;
  /// If set, the scene is band-limited to that, under a Hamming weight, as a focused image is.
  std::optional<Oversampling> oversampling;
  /// If set, each scatterer's power is multiplied by a gamma variable of this shape and a mean of
  /// 1, which all channels and dates share.
  std::optional<double> texture;
};

/// Speckled HH, HV, VH and VV. From left to right, the thirds of the image scatter as a surface,
/// as a dihedral, and as a volume of random dipoles; root attributes give the truth.
/// Each date has speckle of its own. From the change date on, the middle third of the volume's rows
/// is a surface, as if a forest had been cleared.
[[nodiscard]] std::unique_ptr<Computation> make_simulated_scene(const SimulatedScene& scene);

[[nodiscard]] Operation simulate_polsar_operation();

}  // namespace gpuproc::polsar
