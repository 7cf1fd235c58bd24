#include "pipeline/workspace.hpp"

namespace gpuproc {
namespace {

bool serves(const Plan& held, const Plan& wanted) {
  return held.input_slots >= wanted.input_slots && held.output_slots >= wanted.output_slots &&
         held.footprint.input >= wanted.footprint.input &&
         held.footprint.output >= wanted.footprint.output &&
         held.footprint.resident >= wanted.footprint.resident;
}

/// Runs of several shapes would otherwise each allocate anew, which stalls all the work on a GPU.
Plan serving_both(const Plan& held, Plan wanted) {
  wanted.input_slots = std::max(wanted.input_slots, held.input_slots);
  wanted.output_slots = std::max(wanted.output_slots, held.output_slots);
  wanted.footprint = {std::max(wanted.footprint.input, held.footprint.input),
                      std::max(wanted.footprint.output, held.footprint.output),
                      std::max(wanted.footprint.resident, held.footprint.resident)};
  return wanted;
}

}  // namespace

void Workspace::reserve(const Plan& wanted, Index budget) {
  if (held_ && serves(*held_, wanted) && bytes() <= budget) return;
  const Plan both = serving_both(held_.value_or(wanted), wanted);
  const Plan& plan =
      both.working_bytes() <= std::min(budget, 2 * wanted.working_bytes()) ? both : wanted;
  release();
  while (streams_.size() < 4) streams_.push_back(device_.make_stream());
  Buffer resident = device_.allocate(plan.footprint.resident);
  std::vector<Slot> inputs = allocate_slots(plan.input_slots, plan.footprint.input);
  outputs_ = allocate_slots(plan.output_slots, plan.footprint.output);
  inputs_ = std::move(inputs);
  resident_ = std::move(resident);
  held_ = plan;
}

void Workspace::release() {
  held_.reset();
  inputs_.clear();
  outputs_.clear();
  resident_ = Buffer();
}

void Workspace::drain() noexcept {
  try {
    for (const std::unique_ptr<Stream>& stream : streams_) stream->record()->wait();
  } catch (const std::exception&) {
    streams_.clear();  // A stream that cannot be waited for still drains as it goes.
    release();
  }
}

std::vector<Slot> Workspace::allocate_slots(int count, Index bytes) const {
  std::vector<Slot> slots(count);
  for (Slot& slot : slots) {
    slot.device = device_.allocate(bytes);
    if (!device_.shares_host_memory()) slot.staging = device_.allocate_staging(bytes);
  }
  return slots;
}

}  // namespace gpuproc
