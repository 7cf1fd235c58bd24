#pragma once

#include <future>

#include "io/memory/fetch_queue.hpp"
#include "io/publish/staged_path.hpp"
#include "job/session.hpp"
#include "pipeline/queue.hpp"

namespace gpuproc::python {

/// A session, and the thread on which its jobs take turns. That thread stays, as a new one is slow
/// to start and to meet CUDA.
class SessionThread {
 public:
  using Task = std::packaged_task<void(Session&)>;

  explicit SessionThread(const SessionOptions& options);
  SessionThread(const SessionThread&) = delete;
  SessionThread& operator=(const SessionThread&) = delete;
  ~SessionThread() { tasks_.close(); }

  void queue(Task task) { tasks_.push(std::move(task)); }

 private:
  Queue<Task> tasks_;
  std::jthread thread_;
};

/// `options` are the device and the threads. Throws UsageError.
[[nodiscard]] std::shared_ptr<SessionThread> make_session(const OptionTexts& options);

/// A job on its session's thread. It never calls Python, whose thread stays free to take signals,
/// and keeps its own current GPU.
class BackgroundJob {
 public:
  using Message = std::pair<log::Level, std::string>;

  using Work = std::function<Report(Session&, const Callbacks&)>;

  /// `fetches` is the queue by which the work asks for pieces of arrays, or null.
  BackgroundJob(const std::shared_ptr<SessionThread>& session, Work work,
                std::shared_ptr<FetchQueue> fetches);
  BackgroundJob(const BackgroundJob&) = delete;
  BackgroundJob& operator=(const BackgroundJob&) = delete;
  ~BackgroundJob();

  /// True once it has ended, and cleaned up. It returns early if there are pieces to fetch.
  [[nodiscard]] bool wait(double seconds);
  void stop();
  /// After stop(), for one that is still waiting for a kernel, a compiler or a disk.
  void remove_files() const { StagedPath::abandon_job(&callbacks_.log); }
  [[nodiscard]] double progress() const { return progress_; }
  [[nodiscard]] std::vector<Message> take_messages();

  /// Throws what the job threw.
  [[nodiscard]] const Report& report() const { return report_.get(); }

 private:
  Work work_;
  std::shared_ptr<FetchQueue> fetches_;
  Callbacks callbacks_;
  std::atomic<bool> stop_asked_ = false;
  std::atomic<double> progress_ = 0;
  std::mutex messages_mutex_;
  std::vector<Message> messages_;
  /// Set by the job's turn or by stop(), whichever comes first. The queue may outlive the job.
  std::shared_ptr<std::atomic<bool>> taken_ = std::make_shared<std::atomic<bool>>();
  std::promise<Report> outcome_;
  std::shared_future<Report> report_ = outcome_.get_future();
  std::atomic<std::shared_ptr<SessionThread>> session_;  ///< Until the job is seen to have ended.
};

/// With `on_device`, the output's images and maps stay on the session's device. Inputs that are on
/// a device must be on that one.
[[nodiscard]] BackgroundJob::Work whole_job(Request request, bool on_device);

}  // namespace gpuproc::python
