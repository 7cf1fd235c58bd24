#pragma once

#include <future>

#include "io/publish/staged_path.hpp"
#include "job/session.hpp"

namespace gpuproc::python {

/// A session on which jobs take turns.
struct SharedSession {
  explicit SharedSession(const SessionOptions& options) : session(options) {}

  Session session;
  std::timed_mutex turn;
};

/// `options` are the device and the threads. Throws UsageError.
[[nodiscard]] std::shared_ptr<SharedSession> make_session(const OptionTexts& options);

/// A job on a thread of its own. It never calls Python, whose thread stays free to take signals,
/// and keeps its own current GPU.
class BackgroundJob {
 public:
  using Message = std::pair<log::Level, std::string>;

  BackgroundJob(std::shared_ptr<SharedSession> session, Request request);
  BackgroundJob(const BackgroundJob&) = delete;
  BackgroundJob& operator=(const BackgroundJob&) = delete;
  ~BackgroundJob() { stop(); }

  /// True once it has ended, and cleaned up.
  [[nodiscard]] bool wait(double seconds) const;
  void stop() { stop_asked_ = true; }
  /// After stop(), for one that is still waiting for a kernel, a compiler or a disk.
  void remove_files() const { StagedPath::abandon_job(&callbacks_.log); }
  [[nodiscard]] double progress() const { return progress_; }
  [[nodiscard]] std::vector<Message> take_messages();

  /// Throws what the job threw.
  [[nodiscard]] const Report& report() const { return report_.get(); }

 private:
  Report run(SharedSession& shared);

  Request request_;
  Callbacks callbacks_;
  std::atomic<bool> stop_asked_ = false;
  std::atomic<double> progress_ = 0;
  std::mutex messages_mutex_;
  std::vector<Message> messages_;
  std::shared_future<Report> report_;
  std::jthread thread_;
};

}  // namespace gpuproc::python
