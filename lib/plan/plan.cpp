#include "plan/plan.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

Index bytes_of(const Footprint& footprint, int input_slots, int output_slots) {
  return std::min(footprint.resident, kHuge) + input_slots * std::min(footprint.input, kHuge) +
         output_slots * std::min(footprint.output, kHuge);
}

Plan plan_with(const PlanRequest& request, const FootprintOf& footprint, Tiling tiling, int slots) {
  Plan plan{.rows = request.rows,
            .tiling = tiling,
            .chunk_count = divide_up(request.rows.size(), tiling.rows),
            .even = request.chunking.count.has_value()};
  if (request.chunking.count) {
    plan.chunk_count =
        std::max(plan.chunk_count, std::min(*request.chunking.count, request.rows.size()));
    plan.tiling.rows = divide_up(request.rows.size(), plan.chunk_count);
  }
  const Index steps = capped_product(plan.chunk_count, divide_up(request.depth, tiling.depth));
  plan.input_slots = static_cast<int>(std::min<Index>(slots, steps));
  plan.output_slots = static_cast<int>(std::min<Index>(slots, plan.chunk_count));
  plan.footprint = footprint(plan.tiling);
  return plan;
}

Index wanted_rows(const PlanRequest& request) {
  const Index total = request.rows.size();
  if (request.chunking.count) return divide_up(total, *request.chunking.count);
  return std::clamp<Index>(request.chunking.rows.value_or(request.preferred.rows), 1, total);
}

[[noreturn]] void refuse_budget(Index budget, Index least) {
  throw DeviceError(About{"max-memory"},
                    "not enough memory for one row: {} is available, and --max-memory {} would do",
                    format_size(budget), format_size(least));
}

}  // namespace

void require_budget(Index budget, Index least) {
  if (budget < least) refuse_budget(budget, least);
}

Range Plan::chunk(Index index) const {
  return even ? share(rows, chunk_count, index) : piece(rows, tiling.rows, index);
}

Index Plan::working_bytes() const { return bytes_of(footprint, input_slots, output_slots); }

Index largest_fitting(Index most, const std::function<bool(Index)>& fits) {
  if (most >= 1 && fits(most)) return most;
  Index good = 0;
  for (Index bad = most; bad - good > 1;) {
    const Index middle = good + (bad - good) / 2;
    (fits(middle) ? good : bad) = middle;
  }
  return good;
}

Index minimum_budget(const FootprintOf& footprint) { return bytes_of(footprint({1, 1}), 1, 1); }

Plan make_plan(const PlanRequest& request, const FootprintOf& footprint) {
  const Index rows = wanted_rows(request);
  const Index depth = std::clamp<Index>(request.preferred.depth, 1, request.depth);
  const bool asked = request.chunking.rows || request.chunking.count;
  const auto fits = [&](Tiling tiling, int slots) {
    return plan_with(request, footprint, tiling, slots).working_bytes() <= request.budget;
  };
  const auto deepest = [&](Index chunk_rows, int slots) {
    return largest_fitting(depth, [&](Index n) { return fits({chunk_rows, n}, slots); });
  };

  for (int slots = kSlots; slots >= (asked ? 1 : kSlots); --slots) {
    if (const Index fitting = deepest(rows, slots); fitting > 0) {
      return plan_with(request, footprint, {rows, fitting}, slots);
    }
  }
  for (int slots = kSlots; slots >= 1; --slots) {
    const Index fitting = largest_fitting(rows, [&](Index n) { return fits({n, 1}, slots); });
    if (fitting == 0) continue;
    Plan plan = plan_with(request, footprint, {fitting, deepest(fitting, slots)}, slots);
    plan.lowered = asked;
    return plan;
  }
  refuse_budget(request.budget, minimum_budget(footprint));
}

}  // namespace gpuproc
