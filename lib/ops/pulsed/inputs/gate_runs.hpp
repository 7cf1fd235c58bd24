#pragma once

#include "ops/pulsed/inputs/pulse_train.hpp"
#include "options/values.hpp"

namespace gpuproc {

/// Gates as they are typed: runs such as "20:51,55:150:5", or in kilometres, "200:800:1.5km".
class GateRuns {
 public:
  /// False for the name of a dataset.
  [[nodiscard]] static bool are_typed(const std::string& text);

  /// Throws UsageError.
  explicit GateRuns(const std::string& text);

  [[nodiscard]] bool in_kilometres() const { return in_kilometres_; }
  [[nodiscard]] Index count() const { return count_; }
  /// One spelling for all ways to write them.
  [[nodiscard]] std::string text() const;
  /// Runs that are not in kilometres.
  [[nodiscard]] Gates in_units_of(double samples) const;
  /// Runs in kilometres. The gates' ranges then count samples. A delay of zero lies
  /// at `offset` metres.
  [[nodiscard]] Gates at_sample_rate(double hertz, double offset) const;

 private:
  [[nodiscard]] std::vector<double> numbers() const;

  std::vector<Sequence> runs_;
  bool in_kilometres_;
  Index count_ = 0;
};

}  // namespace gpuproc
