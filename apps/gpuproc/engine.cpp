#include "apps/gpuproc/engine.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "device/gpus.hpp"

namespace gpuproc {
namespace {

OpenedDevice open_in_turn(const DeviceChoice& choice, ThreadPool& pool, std::optional<Index> turn) {
  if (!turn || choice.gpu || choice.backend == Backend::cpu) return open_device(choice, pool);
  try {
    return {make_cuda_device(static_cast<int>(*turn % gpu_count()), pool), "this shard's GPU"};
  } catch (const DeviceError&) {
    return open_device(choice, pool);
  }
}

}  // namespace

StartingDevice::StartingDevice(const DeviceChoice& choice, ThreadPool& pool,
                               std::optional<Index> turn)
    : pool_(pool),
      opened_(std::async(std::launch::async, open_in_turn, choice, std::ref(pool), turn)) {}

Device& StartingDevice::get() {
  const OpenedDevice& opened = opened_.get();
  std::call_once(logged_,
                 [&] { log::info("using {} ({})", opened.device->name(), opened.reason); });
  return *opened.device;
}

Index Engine::usable_memory() const {
  Index bytes = device().usable_memory() / sharers_;
  for (const Workspace& workspace : workspaces_) bytes += workspace.bytes();
  return bytes;
}

std::deque<Workspace>& Engine::workspaces(int count, Index budget) {
  while (length_of(workspaces_) > count) workspaces_.pop_back();
  while (length_of(workspaces_) < count) workspaces_.emplace_back(device());
  for (Workspace& workspace : workspaces_) {
    if (workspace.bytes() > budget) workspace.release();
  }
  return workspaces_;
}

}  // namespace gpuproc
