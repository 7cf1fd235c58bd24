#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "ops/pulsed/pulse_train.hpp"
#include "pipeline/operation.hpp"

namespace gpuproc {

constexpr Index kMostAccelerations = Index{1} << 20;

struct SearchOptions {
  Index coherent = 1;  ///< Pulses in a period.
  Index decimation = 1;
  std::optional<Index> nfft;
  std::vector<double> accelerations{0};  ///< Evenly spaced, in m/s^2.
  double pfa = 1e-6;
  bool flip_doppler = false;
  bool no_conjugate = false;
  bool no_fused = false;
};

/// The peak over velocity and acceleration at each gate of each period. Throws UsageError if the
/// options do not fit, and InputError without a sample rate or a carrier.
[[nodiscard]] std::unique_ptr<Operation> make_search(PulseTrain train, SearchOptions options);

/// The datasets in /detections, in the table's order.
struct DetectionColumn {
  const char* name;
  ElementType type;
  const char* long_name;
  const char* units;
};

constexpr std::array<DetectionColumn, 7> kDetectionColumns{{
    {"period", ElementType::int64, "index along /time", "1"},
    {"gate", ElementType::int64, "index along /range", "1"},
    {"time", ElementType::float64, "time of the period's first scheduled pulse", "s"},
    {"range", ElementType::float64, "range", "m"},
    {"velocity", ElementType::float32, "radial velocity at that time, positive receding", "m s-1"},
    {"acceleration", ElementType::float32, "radial acceleration", "m s-2"},
    {"snr", ElementType::float32, "peak power / noise level - 1, linear", "1"},
}};

/// The final pass: counts the pulses, and adds /detections.
Attributes finish_search(Results& results, Index max_memory, ThreadPool& pool);

}  // namespace gpuproc
