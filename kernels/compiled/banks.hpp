#pragma once

#include "core/index.hpp"
#include "kernels/compiled/device/plan.hpp"

namespace gpuproc::compiled {

/// How many turns shared memory takes for each access of a pass; 1 if no threads share a bank.
[[nodiscard]] double bank_turns(const Plan& plan, int pass);

/// Sets the strides and the pencils' orders, for few turns. All of a multiprocessor's blocks stay
/// within `shared_bytes`.
void lay_out(Plan& plan, Index shared_bytes);

/// Whether a multiprocessor has room for all its blocks, if one block may have `shared_bytes`.
[[nodiscard]] bool fits(const Plan& plan, Index shared_bytes);

}  // namespace gpuproc::compiled
