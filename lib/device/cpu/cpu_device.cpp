#include "device/cpu/cpu_device.hpp"

#include <chrono>
#include <cstring>

#include "device/cpu/host.hpp"

namespace gpuproc {
namespace {

class CpuEvent final : public Event {
 public:
  void wait() override {}
  [[nodiscard]] double seconds_since(const Event& earlier) const override {
    return std::chrono::duration<double>(time_ - dynamic_cast<const CpuEvent&>(earlier).time_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

class CpuStream final : public Stream {
 public:
  explicit CpuStream(ThreadPool& pool) : pool_(pool) {}

  void copy(void* to, const void* from, Index bytes) override { std::memcpy(to, from, bytes); }
  void fill(void* to, std::byte value, Index bytes) override {
    std::memset(to, static_cast<int>(value), bytes);
  }
  void run(Work work) override { work.on_cpu(pool_); }
  EventPtr record() override { return std::make_shared<CpuEvent>(); }
  void wait_for(const EventPtr& /*event*/) override {}

 private:
  ThreadPool& pool_;
};

class CpuDevice final : public Device {
 public:
  using Device::Device;

  [[nodiscard]] std::string name() const override { return "cpu"; }
  [[nodiscard]] Backend backend() const override { return Backend::cpu; }
  [[nodiscard]] bool shares_host_memory() const override { return true; }
  [[nodiscard]] Index usable_memory() const override { return usable_host_memory(); }
  Buffer allocate(Index bytes) override { return allocate_host(bytes); }
  Buffer allocate_staging(Index bytes) override { return allocate_host(bytes); }
  std::unique_ptr<Stream> make_stream() override { return std::make_unique<CpuStream>(pool()); }
};

}  // namespace

std::unique_ptr<Device> make_cpu_device(ThreadPool& pool) {
  return std::make_unique<CpuDevice>(pool);
}

}  // namespace gpuproc
