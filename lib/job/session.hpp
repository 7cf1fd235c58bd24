#pragma once

#include <deque>
#include <map>

#include "core/log.hpp"
#include "job/devices.hpp"
#include "job/report.hpp"
#include "job/request.hpp"
#include "pipeline/stages.hpp"

namespace gpuproc {

/// How a front end follows a job. Each may be empty, and is called from the job's threads.
struct Callbacks {
  log::Listener log;
  Progress progress;  ///< The share of the current pass that is done.
  /// Asked often. Once it says so, the job cleans up and throws an Error of Fault::stopped.
  std::function<bool()> stop_requested;
};

/// Flushes a computed job's files and gives them their names. It needs neither the request nor the
/// session's buffers, so the next job may already be running.
using Publish = std::function<Report()>;

/// Runs jobs, one at a time. It keeps its threads, its device and its buffers from job to job.
class Session {
 public:
  explicit Session(const SessionOptions& options);
  /// `sharers` sessions, this one included, work side by side on `devices`.
  Session(std::shared_ptr<Devices> devices, int sharers)
      : devices_(std::move(devices)), sharers_(sharers) {}

  /// Validates, claims the outputs, computes and publishes. Throws Error, or std::bad_alloc.
  Report run(const Request& request, const Callbacks& callbacks = {});
  /// Does what run() does, but leaves publishing to the caller.
  [[nodiscard]] Publish compute(const Request& request, const Callbacks& callbacks);

  /// Held during each call of a job that spans several. The job keeps its device in `choice`.
  class Visit {
   public:
    Visit(Session& session, std::optional<Devices::Choice>& choice, const Callbacks& callbacks)
        : session_(session),
          choice_(choice),
          stoppable_(session.pool(), callbacks.stop_requested),
          scope_(&callbacks.log) {
      session.choice_ = choice;
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { choice_.swap(session_.choice_); }

   private:
    Session& session_;
    std::optional<Devices::Choice>& choice_;
    ThreadPool::Stoppable stoppable_;
    log::Scope scope_;
  };

  [[nodiscard]] ThreadPool& pool() const { return devices_->pool(); }
  /// Settles `auto` for the job that is running, unless that is done.
  void choose_device(Effort effort);
  /// The device of the job that is running or ran last. Without one, `auto` means a usable GPU.
  [[nodiscard]] Device& device() const;
  [[nodiscard]] int sharers() const { return sharers_; }
  /// This session's share of the device's memory, with what it holds already.
  [[nodiscard]] Index usable_memory() const;
  /// Exactly `count` workspaces, none of which holds more than `budget`.
  [[nodiscard]] std::deque<Workspace>& workspaces(int count, Index budget);
  void release_buffers() { workspaces_.clear(); }

 private:
  std::shared_ptr<Devices> devices_;
  int sharers_ = 1;
  std::optional<Devices::Choice> choice_;
  std::map<const Device*, std::deque<Workspace>> workspaces_;
};

}  // namespace gpuproc
