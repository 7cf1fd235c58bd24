#include "kernels/compiled/cost.hpp"

#include <cmath>

#include "kernels/compiled/banks.hpp"

namespace gpuproc::compiled {
namespace {

constexpr int butterfly_instructions(int n) {
  if (n == 2 || n == 4 || n == 5) return n == 2 ? 4 : n == 4 ? 16 : 32;
  const int a = fused::first_factor(n);
  const int b = n / a;
  if (b == 1) return (n - 1) * (n + 3);
  const int twiddles = b % fused::largest_prime_factor(n) == 0 ? 2 * (a - 1) * (b - 1) : 0;
  return b * butterfly_instructions(a) + a * butterfly_instructions(b) + twiddles;
}

double task_instructions(const Plan& plan, int pass) {
  const int radix = plan.radix[pass];
  const bool last = pass == plan.last();
  if (last && plan.has_matrix())
    return 30 + (radix / 2) * (9 + 4.5 * plan.matrix_bins()) + 10 * plan.matrix_bins();
  const double one_way =
      20 + butterfly_instructions(radix) + (last ? 3.0 * radix : 8.0 * radix - 6);
  const double loads = pass > 0 || plan.split ? 0 : 6.0 * radix * plan.samples / plan.length;
  return (plan.chirp ? 2 : 1) * one_way + loads;
}

}  // namespace

double rough_cost(const Plan& plan) {
  double instructions = 0;
  for (int pass = 0; pass < plan.passes; ++pass) {
    instructions +=
        task_instructions(plan, pass) / plan.radix[pass] *
        (pass == plan.last() ? plan.matrix_shares() * (plan.has_matrix() ? 1.5 : 1) : 1);
  }
  const double columns =
      plan.split ? (plan.chirp ? 2 : 1) * (2.5 + 2.0 / plan.ways +
                                           butterfly_instructions(plan.ways) / 100.0 / plan.ways)
                 : 1.2 * (plan.ways - 1);
  return (instructions / 22 + columns + 4.0 / plan.span(0) +
          (plan.split || plan.length < 12000 ? 0 : 0.5)) *
         plan.length * plan.ways / plan.bins;
}

double cost(const Plan& plan) {
  double issued = 0, slots = 0, turns = 0;
  for (int pass = 0; pass < plan.passes; ++pass) {
    const double each = task_instructions(plan, pass);
    issued += each * parts(plan.tasks(pass), 32) * 32;
    slots += each * plan.rounds(pass) * plan.threads;
    if (plan.row_stride > 0) turns += bank_turns(plan, pass) - 1;
  }
  const double waste = (0.6 * issued + 0.4 * slots) / (plan.rows * plan.length);
  double ideal = 0;
  for (int pass = 0; pass < plan.passes; ++pass)
    ideal += task_instructions(plan, pass) * plan.tasks(pass);
  ideal /= plan.rows * plan.length;
  const double warps = plan.blocks * plan.threads / 32.0;
  return rough_cost(plan) + (waste * (1 + 2 / warps + 0.2 / plan.blocks) - ideal + turns * 4 +
                             (plan.split ? 0 : 5.0 / plan.rows)) /
                                22 * plan.length * plan.ways / plan.bins;
}

int registers_needed(const Plan& plan) {
  int values = 0;
  for (int pass = 0; pass < plan.passes; ++pass) {
    const int radix = plan.radix[pass];
    const bool large_prime = fused::largest_prime_factor(radix) > 13;
    values = std::max(values, radix > kLongestButterfly ? 2 * plan.matrix_bins() + 8
                              : large_prime             ? radix * 3 / 2
                                                        : radix);
  }
  const int sums = plan.rounds(plan.summing_pass()) * plan.sums_per_task();
  return parts(2 * values + sums + 36, 8) * 8;
}

}  // namespace gpuproc::compiled
