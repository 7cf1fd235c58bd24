#include "ops/pulsed/detection/reruns.hpp"

#include "core/log.hpp"
#include "device/cpu/cpu_device.hpp"
#include "pipeline/pipeline.hpp"

namespace gpuproc::detect {
namespace {

void run_in(Workspace& workspace, const Computation& computation, Sink& sink, Index memory) {
  const log::Scope silence(nullptr);  // The plan of each small run is of no interest.
  const Index least = minimum_budget(
      [&](Tiling tiling) { return computation.footprint(tiling, workspace.device()); });
  run_computation(computation, workspace, sink,
                  {.max_memory = std::max(least, memory), .max_memory_is_free = true});
}

}  // namespace

Reruns::Reruns(Device& device) : host_(make_cpu_device(device.pool())) {
  if (device.shares_host_memory()) return;
  // They last from job to job, since to allocate them takes as long as hundreds of runs.
  on_device_ = device.borrow<Workspaces>("reruns", [&device] {
    constexpr int kEnoughToKeepBusy = 4;
    auto workspaces = std::make_shared<Workspaces>();
    for (int i = 0; i < kEnoughToKeepBusy; ++i)
      workspaces->push(std::make_unique<Workspace>(device));
    return workspaces;
  });
}

void Reruns::run(const Computation& computation, Sink& sink, bool is_small, Index memory) {
  if (is_small || !on_device_) {
    const auto workspace =
        host_->borrow<Workspace>("rerun", [this] { return std::make_shared<Workspace>(*host_); });
    return run_in(*workspace, computation, sink, memory);
  }
  const auto give_back = [this](Workspace* lent) {
    on_device_->push(std::unique_ptr<Workspace>(lent));
  };
  const std::unique_ptr<Workspace, decltype(give_back)> workspace(
      on_device_->pop().value().release(), give_back);
  run_in(*workspace, computation, sink, std::max(memory, least_on_device_));
}

}  // namespace gpuproc::detect
