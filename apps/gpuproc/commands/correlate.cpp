#include "ops/correlate/correlate.hpp"

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/pulsed_options.hpp"
#include "apps/gpuproc/recording_report.hpp"
#include "ops/correlate/checks.hpp"

namespace gpuproc {
namespace {

class CorrelateCommand final : public Processor {
 public:
  void declare(Arguments& arguments) override {
    arguments.flag("--conj", options_.conjugate, "Multiply by the conjugate of tx");
    pulses_.declare(arguments);
  }

  std::unique_ptr<Operation> open(Inputs& inputs) override {
    return make_correlate(pulses_.open(inputs), options_);
  }

 private:
  PulsedOptions pulses_;
  CorrelateOptions options_;
};

const Registration kCorrelate({.name = "correlate",
                               .summary = "Multiply each range gate's echo by the transmitted code",
                               .example = "gpuproc correlate echo.h5 s.h5 --conj",
                               .processor = std::make_unique<CorrelateCommand>,
                               .checks = correlate_checks,
                               .describe = describe_recording});

}  // namespace
}  // namespace gpuproc
