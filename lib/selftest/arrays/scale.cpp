#include <fmt/core.h>

#include "ops/arrays/scale/scale.hpp"
#include "selftest/arrays/any_type.hpp"
#include "selftest/suites.hpp"

namespace gpuproc {
namespace {

struct ScaleCase {
  Shape shape;
  ElementType type;
  Factor factor;
  RunOptions run;
};

double scale_error(const ScaleCase& sizes, Device& device) {
  const SourcePtr source = random_array(sizes.shape, sizes.type, 1);
  const std::vector<Exact> values = exact_values(*source);
  const std::vector<Exact> scaled =
      exact_values(*run_guarded(*make_scale(source, "x", sizes.factor), device, sizes.run));
  const Exact factor{sizes.factor.real, sizes.factor.imaginary.value_or(0)};
  RelativeError error;
  for (std::size_t i = 0; i < values.size(); ++i) error.add(scaled[i], values[i] * factor);
  return error.value();
}

}  // namespace

Checks scale_checks() {
  Checks checks;
  for (const ScaleCase& sizes : std::vector<ScaleCase>{
           {{1}, ElementType::float32, {-1.7961233}},
           {{37, 129}, ElementType::float32, {-1.7961233}, {.chunking = {.rows = 7}}},
           {{2, 70001}, ElementType::float64, {-1.7961233}, {.max_memory = kMiB}},
           {{3, 5, 67}, ElementType::complex64, {2.1, 3.7}},
           {{1031}, ElementType::complex128, {2.1, -3.7}}}) {
    checks.push_back(
        {fmt::format("scale {} {}", to_string(sizes.shape), to_string(native_encoding(sizes.type))),
         is_single_precision(sizes.type) ? 2e-7 : 4e-16,
         [sizes](Device& device) { return scale_error(sizes, device); }});
  }
  return checks;
}

}  // namespace gpuproc
