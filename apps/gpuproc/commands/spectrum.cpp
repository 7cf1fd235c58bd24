#include "ops/doppler/spectrum.hpp"

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/pulsed_options.hpp"
#include "apps/gpuproc/values.hpp"
#include "ops/doppler/checks.hpp"

namespace gpuproc {
namespace {

Band parse_band(const std::string& text) {
  const std::vector<std::string> ends = split(text, ':');
  if (ends.size() != 2) throw UsageError("'{}' is not LO:HI", text);
  Band band;
  if (!ends[0].empty()) band.low = values::real(ends[0]);
  if (!ends[1].empty()) band.high = values::real(ends[1]);
  if (band.high <= band.low) throw UsageError("{} is empty: HI must be more than LO", text);
  return band;
}

class SpectrumCommand final : public Processor {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("--integrate", "K", options_.integrate, values::count,
                    "Pulses in each map; default all");
    arguments.value("--decimate", "D", options_.decimation, values::count,
                    "Sum D neighbouring products before the FFT");
    arguments.value("--nfft", "F", options_.nfft, values::count,
                    "Zero-pad to F points; default ceil(N / D)");
    arguments.value(
        "--window", "rect|hann|hamming", options_.window,
        values::one_of<Window>(
            {{"rect", Window::rect}, {"hann", Window::hann}, {"hamming", Window::hamming}}),
        "Taper over the code; default rect");
    arguments.value("--band", "LO:HI", options_.band, parse_band,
                    "Keep LO <= f < HI, in Hz, or in cycles per sample without a sample rate");
    arguments.value("--bin", "B", options_.bin, values::count,
                    "Average B neighbouring frequencies");
    arguments.flag("--snr", options_.snr, "Add /snr: power / noise - 1");
    arguments.flag("--no-conj", options_.no_conjugate, "tx already holds the conjugate");
    arguments.flag("--no-fused", options_.no_fused, "On a GPU, use cuFFT for every length");
    pulses_.declare(arguments);
  }

  std::unique_ptr<Operation> open(Inputs& inputs) override {
    return make_spectrum(pulses_.open(inputs), options_);
  }

 private:
  PulsedOptions pulses_;
  SpectrumOptions options_;
};

const Registration kSpectrum(
    {.name = "spectrum",
     .summary = "Make range-frequency power maps, integrated over pulses",
     .example = "gpuproc spectrum echo.h5 map.h5 --integrate 1000 --band -5e6:5e6 --snr",
     .processor = std::make_unique<SpectrumCommand>,
     .final_pass = finish_spectrum,
     .checks = spectrum_checks});

}  // namespace
}  // namespace gpuproc
