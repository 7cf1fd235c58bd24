#include "kernels/compiled/cost.hpp"

#include <cmath>

#include "kernels/compiled/banks.hpp"

namespace gpuproc::compiled {
namespace {

// A least-squares fit to timed plans gave these. A slot is one instruction of one thread.
constexpr double kPicosecondsPerSlot = 0.038;
constexpr double kSlotsPerMatrixBin = 8.33;
constexpr double kSlotsPerSharedAccess = 0.678;
constexpr double kMisalignedLoad = 1.35;
constexpr double kUnevenQuarters = 0.644;
constexpr double kLoneBlock = 0.15;
constexpr double kPerSpill = 0.0021;
constexpr double kSpareRegisters = 20.1;
// The cycles that one warp takes.
constexpr double kCyclesPerInstruction = 0.436;
constexpr double kCyclesPerRound = 130;
constexpr double kCyclesPerBarrier = 219;
constexpr double kCyclesPerMatrixRow = 67.8;
constexpr double kCyclesToFirstLoad = 419;
constexpr double kCyclesPerLoad = 51;
// The picoseconds that a point's memory traffic takes.
constexpr double kFromCache = 1.05;
constexpr double kSharedByRows = 0.253;
constexpr double kFromScratch = 2.5;
constexpr double kCrowdedCache = 0.203;
constexpr double kColumnKernel = 3.51;

constexpr int butterfly_instructions(int n) {
  if (n == 2 || n == 4 || n == 5) return n == 2 ? 4 : n == 4 ? 16 : 32;
  const int a = fused::first_factor(n);
  const int b = n / a;
  if (b == 1) return (n - 1) * (n + 3);
  const int twiddles = b % fused::largest_prime_factor(n) == 0 ? 2 * (a - 1) * (b - 1) : 0;
  return b * butterfly_instructions(a) + a * butterfly_instructions(b) + twiddles;
}

bool is_matrix(const Plan& plan, int pass) { return plan.radix[pass] > kLongestButterfly; }
int directions(const Plan& plan) { return plan.chirp ? 2 : 1; }
/// Loads of a sample and a code value for each point of a row.
double loads(const Plan& plan) { return plan.split ? 0.5 : 1.0 * plan.samples / plan.length; }

double task_instructions(const Plan& plan, int pass) {
  constexpr int kAddressing = 25;
  const int radix = plan.radix[pass];
  if (is_matrix(plan, pass)) {
    return kAddressing + radix * (8 + kSlotsPerMatrixBin * plan.matrix_bins()) / 2;
  }
  const int per_value = pass == plan.last() ? 4 : pass == 0 ? 7 : 8;
  return directions(plan) * (kAddressing + butterfly_instructions(radix) + per_value * radix) +
         (pass == 0 ? 6 * radix * loads(plan) : 0);
}

/// Each of these three is a limit, in slots for a point.
double arithmetic(const Plan& plan) {
  double slots = 0;
  for (int pass = 0; pass < plan.passes; ++pass) {
    slots += task_instructions(plan, pass) * parts(plan.tasks(pass), 32) * 32;
  }
  const int warps = plan.blocks * plan.threads / 32;
  return slots / (plan.rows * plan.length) *
         (1 + kUnevenQuarters * (4.0 * parts(warps, 4) / warps - 1));
}

double waiting(const Plan& plan) {
  double cycles =
      kCyclesPerBarrier * plan.passes * directions(plan) +
      plan.rounds(0) * (kCyclesToFirstLoad + kCyclesPerLoad * loads(plan) * plan.radix[0]);
  for (int pass = 0; pass < plan.passes; ++pass) {
    cycles +=
        plan.rounds(pass) * (kCyclesPerInstruction * task_instructions(plan, pass) +
                             kCyclesPerRound * directions(plan) +
                             (is_matrix(plan, pass) ? kCyclesPerMatrixRow * plan.radix[pass] : 0));
  }
  return 128 * cycles / (plan.blocks * plan.rows * plan.length);
}

double shared_memory(const Plan& plan) {
  double accesses = 2 * loads(plan) * (plan.span(0) % 16 == 0 ? 1 : 1 + kMisalignedLoad);
  for (int pass = 0; pass < plan.passes; ++pass) {
    accesses += (pass == 0 || pass == plan.last() ? 1 : 2) * directions(plan) *
                (plan.row_stride > 0 ? bank_turns(plan, pass) : 1);
  }
  return 8 * kSlotsPerSharedAccess * accesses;
}

double memory_traffic(const Plan& plan) {
  if (!plan.split)
    return 2 * kFromCache * loads(plan) * (1 - kSharedByRows + kSharedByRows / plan.rows);
  // With too many rows under way, L2 drops those that were fetched ahead.
  const double share = directions(plan) * plan.blocks * plan.rows * plan.length / 32768.0;
  return kFromScratch * directions(plan) * (1 + kCrowdedCache * share * share);
}

/// Limits overlap, but not fully: this is a little more than the largest.
double overlapped(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

double for_each_bin(const Plan& plan, double rows) {
  return (rows + (plan.split ? kColumnKernel * directions(plan) : 0)) * plan.length * plan.ways /
         plan.bins;
}

}  // namespace

double rough_cost(const Plan& plan) {
  double slots = 0;
  for (int pass = 0; pass < plan.passes; ++pass) {
    slots += task_instructions(plan, pass) / plan.radix[pass] *
             (pass == plan.last() ? plan.matrix_shares() : 1);
  }
  return for_each_bin(plan, overlapped({kPicosecondsPerSlot * slots, memory_traffic(plan)}));
}

double cost(const Plan& plan) {
  const double slots = overlapped({arithmetic(plan), waiting(plan), shared_memory(plan)});
  const double spills =
      std::max(0.0, registers_needed(plan) + kSpareRegisters - registers_available(plan));
  return for_each_bin(plan, overlapped({kPicosecondsPerSlot * slots, memory_traffic(plan)}) *
                                (1 + kPerSpill * spills + kLoneBlock / plan.blocks));
}

double registers_needed(const Plan& plan) {
  double values = 0;
  for (int pass = 0; pass < plan.passes; ++pass) {
    const int radix = plan.radix[pass];
    const double large_prime = fused::largest_prime_factor(radix) > 13 ? 1.5 : 1;
    values =
        std::max(values, is_matrix(plan, pass) ? 2 * plan.matrix_bins() + 8 : radix * large_prime);
  }
  const int sums = plan.rounds(plan.summing_pass()) * plan.sums_per_task();
  return 2.5 * values + 1.2 * sums + (plan.chirp ? 36 : 30);
}

int registers_available(const Plan& plan) {
  // Each quarter of a multiprocessor has its own, and hands them out in eights.
  return std::min(255, 512 / parts(plan.blocks * plan.threads, 128) / 8 * 8);
}

}  // namespace gpuproc::compiled
