#include "pipeline/pipeline.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

Index budget_for(const Workspace& workspace, const RunOptions& options) {
  const Index allowed = options.max_memory.value_or(kHuge - 1);
  if (options.max_memory_is_free) return allowed;
  return std::min(allowed, workspace.device().usable_memory() + workspace.bytes());
}

FootprintOf footprint_of(const Computation& computation, Device& device) {
  return [&computation, &device](Tiling tiling) { return computation.footprint(tiling, device); };
}

Plan plan_within(Index budget, const Computation& computation, Device& device,
                 const RunOptions& options) {
  const Plan plan = make_plan({.rows = options.rows.value_or(Range{0, computation.layout().rows}),
                               .depth = computation.depth(),
                               .preferred = computation.preferred_tiling(device, budget),
                               .chunking = options.chunking,
                               .budget = budget},
                              footprint_of(computation, device));
  if (plan.lowered) {
    log::warning("the chunks asked for do not fit in {}; lowered to {} chunks of up to {} rows",
                 format_size(budget), plan.chunk_count, plan.tiling.rows);
  }
  log::debug("plan: {} chunks of up to {} rows, depth {}, {} + {} slots, {} of {}",
             plan.chunk_count, plan.tiling.rows, plan.tiling.depth, plan.input_slots,
             plan.output_slots, format_size(plan.working_bytes()), format_size(budget));
  return plan;
}

}  // namespace

Plan plan_computation(const Computation& computation, Workspace& workspace,
                      const RunOptions& options) {
  return plan_within(budget_for(workspace, options), computation, workspace.device(), options);
}

RunReport run_computation(const Computation& computation, Workspace& workspace, Sink& sink,
                          const RunOptions& options) {
  Device& device = workspace.device();
  const ThreadPool::Client client(device.pool());
  for (Index budget = budget_for(workspace, options);;) {
    const Plan plan = plan_within(budget, computation, device, options);
    StepReader read_step;
    try {
      workspace.reserve(plan, budget);
      read_step = computation.start(plan.tiling, device);
    } catch (const OutOfMemory& error) {
      workspace.release();
      const Index least = minimum_budget(footprint_of(computation, device));
      if (plan.working_bytes() <= least) {
        throw DeviceError("not enough memory on {} for one row, which needs {}: {}", device.name(),
                          format_size(least), error.what());
      }
      budget = std::max(least, plan.working_bytes() / 2);
      log::warning("{}; planning again for {}", error.what(), format_size(budget));
      continue;
    }
    return {plan,
            run_stages(plan, computation.layout(), read_step, workspace, sink, options.progress)};
  }
}

}  // namespace gpuproc
