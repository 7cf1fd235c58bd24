#include "kernels/compiled/cost.hpp"

#include <array>
#include <cmath>

#include "kernels/compiled/banks.hpp"

namespace gpuproc::compiled {
namespace {

constexpr int count_instructions(int n) {
  if (n == 2 || n == 4 || n == 5) return n == 2 ? 4 : n == 4 ? 16 : 32;
  const int a = fused::first_factor(n);
  const int b = n / a;
  if (b == 1 && fused::takes_rader(n)) return 2 * (count_instructions(n - 1) + n);
  if (b == 1) return (n - 1) * (n + 3);
  const int twiddles = b % fused::largest_prime_factor(n) == 0 ? 2 * (a - 1) * (b - 1) : 0;
  return b * count_instructions(a) + a * count_instructions(b) + twiddles;
}

constexpr auto kButterflyInstructions = [] {
  std::array<int, kLargestPrime + 1> counts{};
  for (int n = 2; n <= kLargestPrime; ++n) counts[n] = count_instructions(n);
  return counts;
}();

bool is_matrix(const Plan& plan, int pass) { return pass == plan.last() && plan.has_matrix(); }
/// The samples that are loaded for each point of a row, and those with the code's values.
double samples(const Plan& plan) {
  return 1.0 * (plan.split ? plan.row_bins() : plan.samples) / plan.length;
}
double loads(const Plan& plan) { return samples(plan) * (plan.split ? 1 : 1 + 1.0 / plan.layers); }
double share_ahead(const Plan& plan) { return 1.0 * plan.ahead / plan.columns(); }
int points(const Plan& plan) { return plan.layers * plan.rows * plan.length; }

/// Limits overlap, but not fully: this is a little more than the largest.
double overlapped(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += time * time * time;
  return std::cbrt(sum);
}

}  // namespace

double CostModel::task_instructions(const Plan& plan, int pass) const {
  constexpr int kAddressing = 25;
  const int radix = plan.radix[pass];
  if (is_matrix(plan, pass)) {
    const int bins = plan.matrix().bins();
    return kAddressing + radix * (plan.layers * (8 + 4 * bins) + slots_per_matrix_load * bins) / 2;
  }
  const auto transform = [&](double per_value) {
    return kAddressing + plan.layers * (kButterflyInstructions[radix] + per_value * radix);
  };
  const double twiddled = transform(5) + 2 * radix;
  if (pass > 0)
    return plan.directions() * twiddled -
           (plan.chirp && pass == plan.last() ? 2 * plan.layers * radix : 0);
  const double loading = loads(plan) + (plan.split ? 0 : 3.5 * samples(plan));
  return kAddressing + transform(1 + loading + (plan.has_matrix() ? 6 : 0)) +
         (plan.chirp ? twiddled - plan.layers * radix * 3 : 0);
}

/// Each of these three is a limit, in slots for a point.
double CostModel::arithmetic(const Plan& plan) const {
  double slots = 0;
  for (int pass = 0; pass < plan.passes; ++pass) {
    slots += task_instructions(plan, pass) * parts(plan.tasks(pass), 32) * 32;
  }
  const int warps = plan.blocks * plan.threads / 32;
  return slots / points(plan) * (1 + uneven_quarters * (4.0 * parts(warps, 4) / warps - 1));
}

double CostModel::waiting(const Plan& plan) const {
  double cycles =
      cycles_per_barrier * plan.passes * plan.directions() +
      plan.rounds(0) * (1 - hidden_by_loading_ahead * share_ahead(plan) / plan.layers) *
          (cycles_to_first_load + cycles_per_load * loads(plan) * plan.layers * plan.radix[0]);
  for (int pass = 0; pass < plan.passes; ++pass) {
    cycles += plan.rounds(pass) *
              (cycles_per_instruction * task_instructions(plan, pass) +
               cycles_per_round * plan.directions() +
               (is_matrix(plan, pass) ? cycles_per_matrix_row * plan.radix[pass] : 0));
  }
  return 128 * cycles / (plan.blocks * points(plan));
}

double CostModel::shared_memory(const Plan& plan) const {
  const int span = plan.span(0);
  double accesses =
      loads(plan) * (1 + (span % 16 == 0 ? 0 : misaligned_load) + scattered_load / span);
  for (int pass = 0; pass < plan.passes; ++pass) {
    const int each_way = pass == 0 || pass == plan.last() ? 1 : 2;
    accesses += each_way * plan.directions() * (plan.row_stride > 0 ? bank_turns(plan, pass) : 1.2);
  }
  return 8 * slots_per_shared_access * accesses;
}

double CostModel::memory_traffic(const Plan& plan) const {
  if (!plan.split) {
    return from_cache * loads(plan) *
           (1 - shared_by_rows + shared_by_rows / (plan.rows * plan.layers));
  }
  // With too many rows under way, L2 drops those that were fetched ahead.
  const double trips = plan.joins() ? 2 : samples(plan);
  const double share = trips * plan.blocks * points(plan) / 32768.0;
  return from_scratch * trips * (1 + crowded_cache * share * share);
}

double CostModel::for_each_bin(const Plan& plan, double rows) const {
  // The columns wait for device memory, unless theirs is a large prime's DFT.
  const double dft = std::pow(fused::largest_prime_factor(plan.ways) / column_prime, 4);
  const double columns = plan.split ? column_kernel * (1 + dft) * (plan.joins() ? 2 : 1) : 0;
  return (rows * plan.length + columns * plan.row_bins()) * plan.ways / plan.bins;
}

double CostModel::rough_cost(const Plan& plan) const {
  double slots = 0;
  for (int pass = 0; pass < plan.passes; ++pass) {
    slots += task_instructions(plan, pass) / plan.radix[pass] *
             (pass == plan.last() ? plan.matrix_shares() : 1);
  }
  return for_each_bin(plan, overlapped({picoseconds_per_slot * slots, memory_traffic(plan)}));
}

double CostModel::cost(const Plan& plan) const {
  const double slots = overlapped({arithmetic(plan), waiting(plan), shared_memory(plan)});
  const double spills = std::max(0.0, registers_needed(plan) - registers_available(plan));
  double code = 0;
  for (int pass = 0; pass < plan.passes; ++pass) code += task_instructions(plan, pass) / 2000;
  const bool scattered = plan.row_stride > 0 && !plan.chirp && !plan.by_frequency[plan.last()];
  // Rows that go back to device memory need another block to work while they do.
  const double lone =
      plan.joins() && plan.blocks == 1 ? lone_joined_block : lone_block / plan.blocks;
  return for_each_bin(plan, overlapped({picoseconds_per_slot * slots, memory_traffic(plan)}) *
                                (1 + per_spill * spills + lone + long_code * code * code +
                                 (scattered ? scattered_sums : 0)));
}

double CostModel::registers_needed(const Plan& plan) const {
  const int loaded =
      plan.split ? parts(plan.row_bins(), plan.span(0)) / 2 : parts(plan.samples, plan.span(0));
  const double ahead = per_value_ahead * share_ahead(plan) * loaded;
  double most = per_loaded_value * std::min(loaded, plan.radix[0]);
  for (int pass = 0; pass < plan.passes; ++pass) {
    const int radix = plan.radix[pass];
    const double large_prime = fused::largest_prime_factor(radix) > 13 ? 1.5 : 1;
    if (is_matrix(plan, pass)) {
      most = std::max(most, ahead + per_value * (plan.layers * plan.sums_per_task() + 8));
      continue;
    }
    const double values = radix * large_prime;
    const double chirp = plan.chirp && pass == plan.last() ? per_chirp_value : 0;
    most = std::max(most,
                    ahead + values * ((plan.layers > 1 ? per_layered_value : per_value) + chirp));
  }
  return most + other_registers +
         plan.layers * plan.rounds(plan.summing_pass()) * plan.sums_per_task();
}

int butterfly_instructions(int points) { return kButterflyInstructions[points]; }

int registers_available(const Plan& plan) {
  // Each quarter of a multiprocessor has its own, and hands them out in eights.
  return std::min(255, 512 / parts(plan.blocks * plan.threads, 128) / 8 * 8);
}

}  // namespace gpuproc::compiled
