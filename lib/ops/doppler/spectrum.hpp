#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "ops/pulsed/pulse_train.hpp"
#include "pipeline/operation.hpp"

namespace gpuproc {

enum class Window { rect, hann, hamming };

/// The frequencies from `low` up to, but without, `high`.
struct Band {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

struct SpectrumOptions {
  Index integrate = kHuge;  ///< Pulses in a period.
  Index decimation = 1;
  std::optional<Index> nfft;
  Window window = Window::rect;
  Band band;
  Index bin = 1;
  bool snr = false;
  bool no_conjugate = false;
  bool no_fused = false;
};

/// The range-frequency power map of each period. Throws UsageError if the options do not fit.
[[nodiscard]] std::unique_ptr<Operation> make_spectrum(PulseTrain train, SpectrumOptions options);

/// The final pass: counts the pulses, and adds /snr if it was asked for.
Attributes finish_spectrum(Results& results, Index max_memory, ThreadPool& pool);

}  // namespace gpuproc
