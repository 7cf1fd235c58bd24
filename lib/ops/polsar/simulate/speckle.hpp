#pragma once

#include "ops/operation.hpp"

namespace gpuproc::polsar {

/// Speckled HH, HV, VH and VV. From left to right, the thirds of the image scatter as a surface,
/// as a dihedral, and as a volume of random dipoles; root attributes give the truth.
/// Each `date` has speckle of its own. From `change_date` on, the middle third of the volume's rows
/// is a surface, as if a forest had been cleared.
[[nodiscard]] std::unique_ptr<Computation> make_simulated_scene(Extent shape, Index seed,
                                                                Index date, Index change_date);

[[nodiscard]] Operation simulate_polsar_operation();

}  // namespace gpuproc::polsar
