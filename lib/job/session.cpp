#include "job/session.hpp"

#include <chrono>

#include "core/start_thread.hpp"
#include "device/gpus.hpp"
#include "job/job.hpp"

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

void SessionOptions::declare_device(OptionTable& table) {
  table.section("Running");
  table.add({"device",
             Option::Kind::value,
             "auto|cpu|cuda[:N]",
             "Default auto: a usable GPU, else the CPU",
             [this](const std::string& text) { device = parse_device_choice(text); },
             nullptr,
             Option::Type::text,
             {"auto", "cpu", "cuda"}});
}

void SessionOptions::declare_threads(OptionTable& table) {
  constexpr Index kMostThreads = 4096;
  table.section("Running");
  table.value("threads", "N", threads, values::count_up_to(kMostThreads),
              "Default: the CPUs this process may use");
}

void LazyDevice::start() {
  std::call_once(started_, [this] {
    std::packaged_task<OpenedDevice()> open(
        [this] { return open_in_turn(options_.device, *pool_, options_.gpu_turn); });
    opened_ = open.get_future();
    opener_ = start_thread(std::move(open));
  });
}

Device& LazyDevice::get() {
  start();
  const OpenedDevice& opened = opened_.get();
  std::call_once(logged_,
                 [&] { log::info("using {} ({})", opened.device->name(), opened.reason); });
  return *opened.device;
}

Session::Session(const SessionOptions& options)
    : device_(std::make_shared<LazyDevice>(
          options, std::make_shared<ThreadPool>(static_cast<int>(options.threads)))) {}

Report Session::run(const Request& request, const Callbacks& callbacks) {
  const Publish publish = [&] {
    const ThreadPool::Stoppable stoppable(pool(), callbacks.stop_requested);
    return compute(request, callbacks);
  }();
  return publish();
}

Publish Session::compute(const Request& request, const Callbacks& callbacks) {
  const auto start = std::chrono::steady_clock::now();
  const log::Scope scope(&callbacks.log);
  if (!request.is_merge()) device_->start();  // A merge seldom needs it.
  return [start, listener = callbacks.log, publish = compute_job(request, *this, callbacks)] {
    const log::Scope publishing(&listener);
    Report report = publish();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    report.facts.push_back({"seconds", elapsed.count()});
    return report;
  };
}

Index Session::usable_memory() const {
  Index bytes = device().usable_memory() / sharers_;
  for (const Workspace& workspace : workspaces_) bytes += workspace.bytes();
  return bytes;
}

std::deque<Workspace>& Session::workspaces(int count, Index budget) {
  while (length_of(workspaces_) > count) workspaces_.pop_back();
  while (length_of(workspaces_) < count) workspaces_.emplace_back(device());
  for (Workspace& workspace : workspaces_) {
    if (workspace.bytes() > budget) workspace.release();
  }
  return workspaces_;
}

}  // namespace gpuproc
