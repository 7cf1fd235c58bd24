#include "apps/gpuproc/engine.hpp"

#include "core/log.hpp"

namespace gpuproc {

Engine::Engine(const DeviceChoice& choice, int threads)
    : pool_(threads),
      opened_(
          std::async(std::launch::async, [this, choice] { return open_device(choice, pool_); })) {}

Workspace& Engine::workspace() {
  if (!workspace_) {
    const OpenedDevice& opened = opened_.get();
    log::info("using {} ({})", opened.device->name(), opened.reason);
    workspace_.emplace(*opened.device);
  }
  return *workspace_;
}

}  // namespace gpuproc
