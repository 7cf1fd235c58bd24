#include "job/session.hpp"

#include <chrono>

#include "job/job.hpp"

namespace gpuproc {

Session::Session(const SessionOptions& options)
    : devices_(std::make_shared<Devices>(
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
  choice_.reset();
  if (!request.is_merge()) devices_->start_if_named();  // A merge seldom needs one.
  return [start, listener = callbacks.log, publish = compute_job(request, *this, callbacks)] {
    const log::Scope publishing(&listener);
    Report report = publish();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    report.facts.push_back({"seconds", elapsed.count()});
    return report;
  };
}

void Session::choose_device(Effort effort) {
  if (!choice_) choice_ = devices_->choose(effort);
}

Device& Session::device() const { return devices_->get(choice_.value_or(Devices::Choice())); }

Index Session::usable_memory() const {
  Index bytes = device().usable_memory() / sharers_;
  if (const auto own = workspaces_.find(&device()); own != workspaces_.end()) {
    for (const Workspace& workspace : own->second) bytes += workspace.bytes();
  }
  return bytes;
}

std::deque<Workspace>& Session::workspaces(int count, Index budget) {
  // The other device's buffers count against a limit on memory too.
  Index others = 0;
  for (const auto& [owner, held] : workspaces_) {
    for (const Workspace& workspace : held) others += owner == &device() ? 0 : workspace.bytes();
  }
  if (others > budget / 16) release_buffers();
  std::deque<Workspace>& own = workspaces_[&device()];
  while (length_of(own) > count) own.pop_back();
  while (length_of(own) < count) own.emplace_back(device());
  for (Workspace& workspace : own) {
    if (workspace.bytes() > budget) workspace.release();
  }
  return own;
}

}  // namespace gpuproc
