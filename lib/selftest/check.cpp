#include "selftest/check.hpp"

#include "core/error.hpp"
#include "core/random.hpp"
#include "selftest/guarded_device.hpp"

namespace gpuproc {

std::unique_ptr<StrictSink> run_guarded(const Computation& computation, Device& device,
                                        const RunOptions& options) {
  auto sink = std::make_unique<StrictSink>(computation.layout());
  GuardedDevice guarded(device);
  Workspace workspace(guarded);
  run_computation(computation, workspace, *sink, options);
  workspace.release();
  sink->close();
  if (!guarded.guards_intact()) throw InternalError("a kernel wrote outside its buffer");
  return sink;
}

std::vector<Complex64> random_samples(Index count, Index seed) {
  const RandomField field(seed);
  std::vector<Complex64> samples(count);
  for (Index i = 0; i < count; ++i) samples[i] = field.noise(i);
  return samples;
}

void RelativeError::add(Exact actual, Exact expected) {
  const double square = expected.real() * expected.real() + expected.imag() * expected.imag();
  const Exact miss = actual - expected;
  if (std::isnan(square) && (std::isnan(actual.real()) || std::isnan(actual.imag()))) return;
  difference_ += miss.real() * miss.real() + miss.imag() * miss.imag();
  norm_ += square;
}

double RelativeError::value() const {
  if (difference_ == 0) return 0;
  const double error = std::sqrt(difference_ / norm_);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

}  // namespace gpuproc
