#pragma once

#include "kernels/compiled/device/plan.hpp"

/// A model of the kernels' time, in picoseconds a bin on an H100. Only its order matters.
namespace gpuproc::compiled {

/// `plan_timer fit` finds these from timed plans. A slot is one instruction of one thread.
struct CostModel {
  double picoseconds_per_slot = 0.034;
  double slots_per_matrix_load = 4.75;
  double slots_per_shared_access = 1.1;
  double misaligned_load = 0.168;
  double scattered_load = 12;
  double uneven_quarters = 0.479;
  double lone_block = 0.055;
  double lone_joined_block = 0.38;
  double long_code = 0.0356;
  double scattered_sums = 0.0114;
  // The cycles that one warp takes.
  double cycles_per_instruction = 0.895;
  double cycles_per_round = 81.9;
  double cycles_per_barrier = 188;
  double cycles_per_matrix_row = 31;
  double cycles_to_first_load = 784;
  double cycles_per_load = 27.9;
  double hidden_by_loading_ahead = 0.457;
  // The picoseconds that a point's memory traffic takes.
  double from_cache = 0.796;
  double shared_by_rows = 1;
  double from_scratch = 1.33;
  double crowded_cache = 2.5;
  double column_kernel = 3.68;
  double column_prime = 62;
  // Registers: those for each value of a DFT, and what the excess costs.
  double per_loaded_value = 2.72;
  double per_value = 1.81;
  double per_layered_value = 3.46;
  double per_chirp_value = 1.76;
  double per_value_ahead = 5.2;
  double other_registers = 30;
  double per_spill = 0.00548;

  /// Estimates the cost of a plan that has only its radices.
  [[nodiscard]] double rough_cost(const Plan& plan) const;
  /// Estimates the cost of a plan that also has its blocks, and perhaps its layout.
  [[nodiscard]] double cost(const Plan& plan) const;
  /// The registers that each thread needs, so that it spills few or none.
  [[nodiscard]] double registers_needed(const Plan& plan) const;

 private:
  [[nodiscard]] double task_instructions(const Plan& plan, int pass) const;
  [[nodiscard]] double arithmetic(const Plan& plan) const;
  [[nodiscard]] double waiting(const Plan& plan) const;
  [[nodiscard]] double shared_memory(const Plan& plan) const;
  [[nodiscard]] double memory_traffic(const Plan& plan) const;
  [[nodiscard]] double for_each_bin(const Plan& plan, double rows) const;
};

/// The number of instructions of a DFT in registers, of up to kLargestPrime points.
[[nodiscard]] int butterfly_instructions(int points);
[[nodiscard]] int registers_available(const Plan& plan);

}  // namespace gpuproc::compiled
