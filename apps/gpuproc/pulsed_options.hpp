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
  [[nodiscard]] PulseTrain open_file(Inputs& inputs) const;
  [[nodiscard]] PulseTrain open_recording(Inputs& inputs) const;
  [[nodiscard]] Gates open_gates(Inputs& inputs, std::optional<double> sr) const;
  [[nodiscard]] Schedule open_schedule(Inputs& inputs) const;

  std::string echo_;
  std::string tx_;
  std::string ranges_;
  std::string pulse_starts_;
  std::optional<double> samples_per_unit_;
  std::optional<double> sample_rate_;
  std::optional<double> carrier_;
  Schedule schedule_;
  std::optional<Index> start_;  // Nanoseconds since 1970.
  std::optional<Index> end_;
};

}  // namespace gpuproc
