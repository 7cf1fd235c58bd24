#include <fmt/core.h>

#include "ops/arrays/matmul/matmul.hpp"
#include "ops/arrays/matmul/panels.hpp"
#include "selftest/arrays/any_type.hpp"
#include "selftest/suites.hpp"

namespace gpuproc {
namespace {

double matmul_error(const ProductSizes& sizes, const RunOptions& run, Device& device) {
  const SourcePtr left = random_array({sizes.rows, sizes.inner}, sizes.type, 1);
  const SourcePtr right = random_array({sizes.inner, sizes.columns}, sizes.type, 2);
  const std::vector<Exact> a = exact_values(*left);
  const std::vector<Exact> b = exact_values(*right);
  const std::vector<Exact> c =
      exact_values(*run_guarded(*make_matmul(left, right, {}), device, run));

  RelativeError error;
  for (Index i = 0; i < sizes.rows; ++i) {
    for (Index j = 0; j < sizes.columns; ++j) {
      Exact sum = 0;
      for (Index k = 0; k < sizes.inner; ++k) {
        sum += a[i * sizes.inner + k] * b[k * sizes.columns + j];
      }
      error.add(c[i * sizes.columns + j], sum);
    }
  }
  return error.value();
}

}  // namespace

Checks matmul_checks() {
  Checks checks;
  const auto add = [&](const ProductSizes& sizes, const RunOptions& run) {
    checks.push_back(
        {fmt::format("matmul {}x{}x{} {}{}", sizes.rows, sizes.inner, sizes.columns,
                     to_string(native_encoding(sizes.type)), run.max_memory ? ", out of core" : ""),
         is_single_precision(sizes.type) ? 1e-5 : 1e-12,
         [=](Device& device) { return matmul_error(sizes, run, device); }});
  };
  for (const ElementType type : {ElementType::float32, ElementType::float64, ElementType::complex64,
                                 ElementType::complex128}) {
    add({37, 131, 67, type}, {.chunking = {.rows = 16}});
  }
  add({1, 1, 1, ElementType::complex64}, {});
  add({3, 17011, 2, ElementType::complex64}, {});
  add({2, 3, 17011, ElementType::float32}, {});
  add({67, 131, 139, ElementType::complex64}, {.max_memory = 96 * kKiB});
  return checks;
}

}  // namespace gpuproc
