#pragma once

#include <deque>
#include <future>

#include "core/log.hpp"
#include "device/choice.hpp"
#include "job/report.hpp"
#include "job/request.hpp"
#include "pipeline/stages.hpp"

namespace gpuproc {

struct SessionOptions {
  DeviceChoice device;
  Index threads = usable_cpus();
  /// If `device` names no GPU, processes that differ in this take the machine's GPUs in turn.
  std::optional<Index> gpu_turn;

  void declare_device(OptionTable& table);
  void declare_threads(OptionTable& table);
};

/// How a front end follows a job. Each may be empty, and is called from the job's threads.
struct Callbacks {
  log::Listener log;
  Progress progress;  ///< The share of the current pass that is done.
  /// Asked often. Once it says so, the job cleans up and throws an Error of Fault::stopped.
  std::function<bool()> stop_requested;
};

/// A device that is opened in the background, because CUDA takes a third of a second to start.
class LazyDevice {
 public:
  LazyDevice(const SessionOptions& options, std::shared_ptr<ThreadPool> pool)
      : options_(options), pool_(std::move(pool)) {}

  [[nodiscard]] ThreadPool& pool() const { return *pool_; }
  void start();
  /// Waits for the device, and logs once which it is. Throws DeviceError.
  [[nodiscard]] Device& get();

 private:
  SessionOptions options_;
  std::shared_ptr<ThreadPool> pool_;
  std::once_flag started_;
  std::once_flag logged_;
  std::shared_future<OpenedDevice> opened_;
  std::jthread opener_;
};

/// Flushes a computed job's files and gives them their names. It needs neither the request nor the
/// session's buffers, so the next job may already be running.
using Publish = std::function<Report()>;

/// Runs jobs, one at a time. It keeps its threads, its device and its buffers from job to job.
class Session {
 public:
  explicit Session(const SessionOptions& options);
  /// `sharers` sessions, this one included, work side by side on `device`.
  Session(std::shared_ptr<LazyDevice> device, int sharers)
      : device_(std::move(device)), sharers_(sharers) {}

  /// Validates, claims the outputs, computes and publishes. Throws Error, or std::bad_alloc.
  Report run(const Request& request, const Callbacks& callbacks = {});
  /// The same, with publishing left to the caller.
  [[nodiscard]] Publish compute(const Request& request, const Callbacks& callbacks);

  [[nodiscard]] ThreadPool& pool() const { return device_->pool(); }
  [[nodiscard]] Device& device() const { return device_->get(); }
  [[nodiscard]] int sharers() const { return sharers_; }
  /// This session's share of the device's memory, with what it holds already.
  [[nodiscard]] Index usable_memory() const;
  /// Exactly `count` workspaces, none of which holds more than `budget`.
  [[nodiscard]] std::deque<Workspace>& workspaces(int count, Index budget);
  void release_buffers() { workspaces_.clear(); }

 private:
  std::shared_ptr<LazyDevice> device_;
  int sharers_ = 1;
  std::deque<Workspace> workspaces_;
};

}  // namespace gpuproc
