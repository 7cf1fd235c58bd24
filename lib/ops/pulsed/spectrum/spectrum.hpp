#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "kernels/spectrum/kernel.hpp"
#include "ops/operation.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"
#include "ops/pulsed/periods/compiled_fft.hpp"
#include "ops/window.hpp"

namespace gpuproc {

/// The frequencies from `low` up to, but without, `high`.
struct Band {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

[[nodiscard]] Json spelling_of(Band band);

struct SpectrumOptions {
  std::optional<Index> integrate;  ///< Pulses in a period.
  Index decimation = 1;
  std::optional<Index> nfft;
  Window window = Window::rect;
  Band band;
  Index bin = 1;
  bool cross = false;
  bool snr = false;
  std::optional<Range> snr_window;  ///< If set, the rows also give /noise, from these samples.
  bool no_conjugate = false;
  bool no_fused = false;
  /// The points that a job must transform for a GPU to compile kernels for it.
  Index compile_from = CompiledFft::kFewestPoints;

  void declare(OptionTable& table);
};

/// The range-frequency power map of each period. Throws UsageError if the options do not fit.
[[nodiscard]] std::unique_ptr<Computation> make_spectrum(PulseTrain train, SpectrumOptions options,
                                                         const CleaningOptions& cleaning = {});

/// The bins that a map keeps. Throws UsageError if the options do not fit the train.
[[nodiscard]] KeptBins kept_bins(const PulseTrain& train, const SpectrumOptions& options);

/// The dataset /cross of a train with several channels, with a layer for each pair, for
/// by_channel().
[[nodiscard]] std::unique_ptr<Computation> make_cross_spectra(const PulseTrain& train,
                                                              const SpectrumOptions& options,
                                                              CleaningOptions cleaning);

/// The pass that adds /snr. Parts that were written without an snr_window have no /noise: theirs is
/// /noise_power if they `have_levels`, and otherwise each frequency's median over the gates.
void add_snr(PassContext& job, const SpectrumOptions& options, bool have_levels);

[[nodiscard]] Operation spectrum_operation();

}  // namespace gpuproc
