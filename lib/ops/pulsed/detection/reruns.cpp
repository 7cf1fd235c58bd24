#include "ops/pulsed/detection/reruns.hpp"

#include <condition_variable>
#include <deque>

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

/// As many as have been in use at once. A few are enough to keep a GPU busy. Device::borrow() would
/// not limit their number, and would free them whenever FFT plans of many sizes pile up.
class Reruns::Workspaces {
 public:
  explicit Workspaces(Device& device) : device_(device) {}

  [[nodiscard]] std::shared_ptr<Workspace> borrow() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return !idle_.empty() || all_.size() < kMost; });
    if (idle_.empty()) idle_.push_back(&all_.emplace_back(device_));
    Workspace* latest = idle_.back();
    idle_.pop_back();
    return {latest, [this](Workspace* lent) {
              const std::scoped_lock giving_back(mutex_);
              idle_.push_back(lent);
              returned_.notify_one();
            }};
  }

 private:
  static constexpr std::size_t kMost = 8;

  Device& device_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::deque<Workspace> all_;
  std::vector<Workspace*> idle_;
};

Reruns::Reruns(Device& device) : host_(make_cpu_device(device.pool())) {
  if (device.shares_host_memory()) return;
  // They last from job to job, since to allocate them takes as long as hundreds of runs.
  on_device_ = device.borrow<Workspaces>(
      "reruns", [&device] { return std::make_shared<Workspaces>(device); });
}

void Reruns::run(const Computation& computation, Sink& sink, bool is_small, Index memory) {
  if (is_small || !on_device_) {
    const auto workspace =
        host_->borrow<Workspace>("rerun", [this] { return std::make_shared<Workspace>(*host_); });
    return run_in(*workspace, computation, sink, memory);
  }
  run_in(*on_device_->borrow(), computation, sink, std::max(memory, least_on_device_));
}

}  // namespace gpuproc::detect
