#pragma once

#include <memory>

#include "pipeline/computation.hpp"

namespace gpuproc::polsar {

struct CoherentStack {
  Extent shape{600, 800};
  Index seed = 0;
  Index dates = 15;
  double subsidence = 0.05;  ///< Metres from the first date to the last, at the scene's centre.
};

/// Coregistered VV images, 12 days apart, over a bowl of ground that sinks steadily. The right half
/// is brighter and keeps its coherence longer, and some pixels are stable points. `true_phase` has
/// each date's phase against the first, and root attributes give the rest of the truth.
[[nodiscard]] std::unique_ptr<Computation> make_coherent_stack(const CoherentStack& stack);

}  // namespace gpuproc::polsar
