#include "selftest/pulsed/correlate.hpp"

#include <fmt/core.h>

#include "core/random.hpp"

namespace gpuproc {

double correlate_error(const CorrelateCase& sizes, Device& device) {
  constexpr Index kDelays = 3001;
  const Index samples = sizes.length + kDelays - 1;
  const std::vector<Complex64> echo = random_samples(sizes.pulses * samples, 1);
  const std::vector<Complex64> tx = random_samples(sizes.pulses * sizes.length, 2);
  std::vector<double> ranges(sizes.gates);
  for (Index i = 0; i < sizes.gates; ++i) {
    ranges[i] = static_cast<double>(RandomField(3).bits(i) % kDelays);
  }
  const auto computation =
      make_correlate(train_of_rows(memory_source("echo", {sizes.pulses, samples}, echo),
                                   memory_source("tx", {sizes.pulses, sizes.length}, tx),
                                   make_gates(ranges, 1, "ranges")),
                     sizes.options);
  const auto output = run_guarded(*computation, device, sizes.run);

  RelativeError error;
  const Complex64* actual = output->values<Complex64>("S").data();
  for (Index pulse = 0; pulse < sizes.pulses; ++pulse) {
    for (const double delay : ranges) {
      for (Index j = 0; j < sizes.length; ++j) {
        const Exact code = exact(tx[pulse * sizes.length + j]);
        error.add(exact(*actual++), exact(echo[pulse * samples + static_cast<Index>(delay) + j]) *
                                        (sizes.options.conjugate ? std::conj(code) : code));
      }
    }
  }
  return error.value();
}

Checks correlate_checks() {
  const RunOptions whole{.chunking = {.count = 1}};
  Checks checks;
  for (const CorrelateCase& sizes : std::vector<CorrelateCase>{
           {1, 1, 1},
           {1, 17, 1025, {.conjugate = true}},
           {1, 37, 250, {.block = Extent{16, 16}}},
           {1, 270001, 3, {.block = Extent{1, 32}}, whole},  // More block rows than a grid has.
           {5, 7, 33, {}, {.chunking = {.rows = 3}}}}) {
    checks.push_back({fmt::format("correlate {}x{}x{}", sizes.pulses, sizes.gates, sizes.length),
                      2e-7, [sizes](Device& device) { return correlate_error(sizes, device); }});
  }
  return checks;
}

}  // namespace gpuproc
