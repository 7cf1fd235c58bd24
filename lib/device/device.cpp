#include "device/device.hpp"

namespace gpuproc {

std::shared_ptr<void> Device::borrow_any(const std::string& key,
                                         const std::function<std::shared_ptr<void>()>& make) {
  std::shared_ptr<void> object;
  {
    const std::scoped_lock lock(idle_mutex_);
    if (auto idle = idle_.extract(key)) object = std::move(idle.mapped());
  }
  if (!object) {
    make_current();
    object = make();
  }
  const auto give_back = [this, key, object](void* /*lent*/) {
    // A batch of files of many sizes must not pile up a plan for each.
    constexpr std::size_t kMostIdle = 32;
    const std::scoped_lock lock(idle_mutex_);
    if (idle_.size() >= kMostIdle) idle_.clear();
    idle_.emplace(key, object);
  };
  return {object.get(), give_back};
}

}  // namespace gpuproc
