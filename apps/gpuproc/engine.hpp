#pragma once

#include <deque>
#include <future>
#include <optional>

#include "device/choice.hpp"
#include "pipeline/workspace.hpp"

namespace gpuproc {

/// A device that is being opened: CUDA takes a third of a second to start, so it does so in the
/// background.
class StartingDevice {
 public:
  /// If `choice` names no GPU, processes with different `turn`s take the node's GPUs in turn.
  StartingDevice(const DeviceChoice& choice, ThreadPool& pool, std::optional<Index> turn = {});

  [[nodiscard]] ThreadPool& pool() const { return pool_; }
  /// Waits for the device, and logs once which it is. Throws DeviceError.
  [[nodiscard]] Device& get();

 private:
  ThreadPool& pool_;
  std::shared_future<OpenedDevice> opened_;
  std::once_flag logged_;
};

/// The buffers on which jobs run, one job at a time. They are kept from job to job.
class Engine {
 public:
  /// With threads and a device of its own.
  Engine(const DeviceChoice& choice, int threads, std::optional<Index> turn = {})
      : own_pool_(threads),
        own_device_(std::in_place, choice, *own_pool_, turn),
        device_(*own_device_) {}
  /// `sharers` engines, this one included, work side by side.
  Engine(StartingDevice& device, int sharers) : device_(device), sharers_(sharers) {}

  [[nodiscard]] ThreadPool& pool() const { return device_.pool(); }
  [[nodiscard]] Device& device() const { return device_.get(); }

  /// This engine's share of the device's memory, with what it holds already.
  [[nodiscard]] Index usable_memory() const;
  /// Exactly `count` workspaces, none of which holds more than `budget`.
  [[nodiscard]] std::deque<Workspace>& workspaces(int count, Index budget);
  [[nodiscard]] Workspace& workspace() { return workspaces(1, kHuge).front(); }
  void release() { workspaces_.clear(); }

 private:
  std::optional<ThreadPool> own_pool_;
  std::optional<StartingDevice> own_device_;
  StartingDevice& device_;
  int sharers_ = 1;
  std::deque<Workspace> workspaces_;
};

}  // namespace gpuproc
