#pragma once

#include <optional>
#include <string>

#include "apps/gpuproc/arguments.hpp"
#include "io/inputs.hpp"
#include "ops/pulsed/pulse_train.hpp"

namespace gpuproc {

/// The inputs that the pulsed-radar commands share.
class PulsedOptions {
 public:
  void declare(Arguments& arguments);
  [[nodiscard]] PulseTrain open(Inputs& inputs) const;

 private:
  [[nodiscard]] Gates open_gates(Inputs& inputs) const;

  std::string echo_;
  std::string tx_;
  std::string ranges_;
  std::optional<double> samples_per_unit_;
  std::optional<double> sample_rate_;
  std::optional<double> carrier_;
};

}  // namespace gpuproc
