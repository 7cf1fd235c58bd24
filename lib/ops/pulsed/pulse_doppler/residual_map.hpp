#pragma once

#include "ops/pulsed/detection/residual.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc::detect {

/// Some gates of a period's map, made again on the host from what is left of its samples.
struct ResidualMap {
  /// Tests the gates `tested`, and keeps the powers of those `kept`, which are among them.
  ResidualMap(Residual& residual, const PulseDopplerOptions& options, const Cfar& cfar,
              Range tested, Range kept);

  Range gates;
  Index version;  ///< The residual had this version when the map was made.
  std::vector<DetectedCell> cells;
  std::vector<float> powers;  ///< (kept gates, lines)
};

}  // namespace gpuproc::detect
