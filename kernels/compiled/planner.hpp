#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "core/index.hpp"
#include "kernels/compiled/device/plan.hpp"

namespace gpuproc::compiled {

struct Request {
  Index bins;
  Index samples;
  /// The shared memory that a block may have; a multiprocessor has 1 KiB more.
  Index shared_bytes;
  bool weighted = false;
  Yield yield = Yield::sums;

  friend auto operator<=>(const Request&, const Request&) = default;
};

/// The plans that are worth a closer look, without their layouts, fastest first.
[[nodiscard]] std::vector<Plan> candidates(const Request& request);

/// The plan that should be fastest. It depends on the request alone, so results can be repeated.
[[nodiscard]] std::optional<Plan> choose_plan(const Request& request);

}  // namespace gpuproc::compiled
