#include "job/devices.hpp"

#include <chrono>

#include "core/log.hpp"
#include "core/start_thread.hpp"
#include "device/cpu/cpu_device.hpp"
#include "device/gpus.hpp"

namespace gpuproc {
namespace {

constexpr double kGpuStartSeconds = 0.13;
constexpr double kGpuJobSeconds = 0.001;
/// A GPU's kernels do the work of at least so many cores.
constexpr double kCoresInGpu = 400;

OpenedDevice open_in_turn(const DeviceChoice& choice, ThreadPool& pool, std::optional<Index> turn) {
  if (!turn || choice.gpu || choice.backend == Backend::cpu) return open_device(choice, pool);
  try {
    return {make_cuda_device(static_cast<int>(*turn % gpu_count()), pool), "this shard's GPU"};
  } catch (const DeviceError&) {
    return open_device(choice, pool);
  }
}

}  // namespace

void SessionOptions::declare_device(OptionTable& table) {
  table.section("Running");
  table.add({"device",
             Option::Kind::value,
             "auto|cpu|cuda[:N]",
             "Where to compute; the default, auto, takes the device that should be faster",
             [this](const std::string& text) { device = parse_device_choice(text); },
             nullptr,
             Option::Type::text,
             {"auto", "cpu", "cuda"}});
}

void SessionOptions::declare_threads(OptionTable& table) {
  constexpr Index kMostThreads = 4096;
  table.section("Running");
  table.value("threads", "N", threads, values::count_up_to(kMostThreads),
              "The number of CPU threads; default: all that this process may use");
}

Devices::Devices(const SessionOptions& options, std::shared_ptr<ThreadPool> pool)
    : options_(options), pool_(std::move(pool)), cpu_(make_cpu_device(*pool_)) {}

void Devices::start() {
  if (opened_.valid()) return;
  std::packaged_task<OpenedDevice()> open(
      [this] { return open_in_turn(options_.device, *pool_, options_.gpu_turn); });
  opened_ = open.get_future();
  opener_ = start_thread(std::move(open));
}

void Devices::start_if_named() {
  const std::scoped_lock lock(mutex_);
  if (options_.device.backend) start();
}

Devices::Choice Devices::choose(Effort effort) {
  if (options_.device.backend) return {};
  const std::scoped_lock lock(mutex_);
  const bool is_open =
      opened_.valid() && opened_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  if (is_open && opened_.get().device->backend() == Backend::cpu) return {};
  const double on_cpu = effort.core_seconds / std::min<double>(pool_->threads(), usable_cpus());
  const double on_gpu = kGpuJobSeconds + effort.core_seconds / kCoresInGpu;
  const double starting = (is_open ? 0 : kGpuStartSeconds) + effort.library_seconds;
  // Many small jobs are worth a GPU once they have lost as much time as it takes to start.
  if (std::isfinite(on_cpu) && on_cpu <= on_gpu + (is_warm_ ? 0 : starting)) {
    lost_seconds_ += std::max(on_cpu - on_gpu, 0.0);
    if (lost_seconds_ > starting) start();
    is_warm_ = is_warm_ || (is_open && lost_seconds_ > starting);
    return {true, fmt::format("about {:.0f} ms of arithmetic, which a GPU would not make up for",
                              std::ceil(1e3 * on_cpu))};
  }
  start();
  is_warm_ = true;
  if (!std::isfinite(on_cpu)) return {};
  return {false, fmt::format("the CPU would take about {:.0f} ms", std::ceil(1e3 * on_cpu))};
}

Device& Devices::get(const Choice& choice) {
  std::unique_lock lock(mutex_);
  Device* device = cpu_.get();
  std::string_view reason = choice.reason;
  if (!choice.prefers_cpu) {
    start();
    const std::shared_future<OpenedDevice> opening = opened_;
    lock.unlock();
    const OpenedDevice& opened = opening.get();
    lock.lock();
    device = opened.device.get();
    if (reason.empty() || device->backend() == Backend::cpu) reason = opened.reason;
  }
  if (logged_ == nullptr || logged_->backend() != device->backend()) {
    log::info("using {} ({})", device->name(), reason);
  }
  logged_ = device;
  return *device;
}

}  // namespace gpuproc
