#pragma once

#include <complex>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/pipeline.hpp"
#include "selftest/strict_sink.hpp"

/// Known-answer checks, which `selftest` runs on a user's device and the tests on every device.
/// Their references are plain double-precision loops that share no code with the kernels.
namespace gpuproc {

using Exact = std::complex<double>;

struct Check {
  std::string name;
  double tolerance = 0;
  /// Returns the relative error against the reference.
  std::function<double(Device&)> run;
};

using Checks = std::vector<Check>;

/// Runs `computation` through the pipeline on poisoned buffers between guard bytes. Throws
/// InternalError if a guard changed, or an element was written twice or never.
[[nodiscard]] std::unique_ptr<StrictSink> run_guarded(const Computation& computation,
                                                      Device& device,
                                                      const RunOptions& options = {});

/// Complex Gaussian noise of power 1.
[[nodiscard]] std::vector<Complex64> random_samples(Index count, Index seed);

[[nodiscard]] inline Exact exact(double value) { return value; }
template <class Real>
[[nodiscard]] Exact exact(Complex<Real> value) {
  return {value.re, value.im};
}

/// The norm of the difference over that of the expected values; infinite if NaNs differ.
class RelativeError {
 public:
  void add(Exact actual, Exact expected);
  [[nodiscard]] double value() const;

 private:
  double difference_ = 0;
  double norm_ = 0;
};

}  // namespace gpuproc
