#pragma once

#include <future>

#include "device/choice.hpp"
#include "options/option_table.hpp"
#include "pipeline/computation.hpp"

namespace gpuproc {

struct SessionOptions {
  DeviceChoice device;
  Index threads = usable_cpus();
  /// If `device` names no GPU, processes that differ in this take the machine's GPUs in turn.
  std::optional<Index> gpu_turn;

  void declare_device(OptionTable& table);
  void declare_threads(OptionTable& table);
};

/// What --device offers to the jobs of some sessions: the device that it names, or with `auto` the
/// CPU and a GPU. That is opened in the background, because CUDA is slow to start.
class Devices {
 public:
  Devices(const SessionOptions& options, std::shared_ptr<ThreadPool> pool);

  struct Choice {
    bool prefers_cpu = false;  ///< If not, it is the device that was named, or any usable GPU.
    std::string reason;
  };

  [[nodiscard]] ThreadPool& pool() const { return *pool_; }
  void start_if_named();
  /// Chooses the faster device for a job, and starts it.
  [[nodiscard]] Choice choose(Effort effort);
  /// Waits for the device, and logs which it is unless the last was the same. Throws DeviceError.
  [[nodiscard]] Device& get(const Choice& choice);

 private:
  void start();

  SessionOptions options_;
  std::shared_ptr<ThreadPool> pool_;
  std::unique_ptr<Device> cpu_;
  std::mutex mutex_;
  /// The time lost by the jobs that a GPU would have run faster, had it been started.
  double lost_seconds_ = 0;
  bool is_warm_ = false;  ///< Starting the GPU no longer counts against it.
  const Device* logged_ = nullptr;
  std::shared_future<OpenedDevice> opened_;
  std::jthread opener_;
};

}  // namespace gpuproc
