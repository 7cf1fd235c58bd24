#include "python/native/background_job.hpp"

#include "core/start_thread.hpp"

namespace gpuproc::python {

std::shared_ptr<SharedSession> make_session(const OptionTexts& options) {
  SessionOptions chosen;
  OptionTable table;
  chosen.declare_device(table);
  chosen.declare_threads(table);
  table.set(options);
  // Freeing a GPU's memory makes it the thread's current one.
  const auto end_elsewhere = [](SharedSession* session) {
    start_thread([session] { delete session; }).join();
  };
  return {new SharedSession(chosen), end_elsewhere};
}

BackgroundJob::BackgroundJob(std::shared_ptr<SharedSession> session, Request request)
    : request_(std::move(request)) {
  const auto note = [this](log::Level level, std::string_view text) {
    const std::scoped_lock lock(messages_mutex_);
    messages_.emplace_back(level, text);
  };
  callbacks_ = {.log = note,
                .progress = [this](double share) { progress_ = share; },
                .stop_requested = [this] { return stop_asked_.load(); }};
  std::packaged_task<Report(SharedSession&)> task(
      [this](SharedSession& shared) { return run(shared); });
  report_ = task.get_future();
  thread_ = start_thread(
      [task = std::move(task), shared = std::move(session)]() mutable { task(*shared); });
}

Report BackgroundJob::run(SharedSession& shared) {
  std::unique_lock turn(shared.turn, std::defer_lock);
  while (!turn.try_lock_for(std::chrono::milliseconds(50))) {
    if (stop_asked_) throw Stopped();
  }
  return shared.session.run(request_, callbacks_);
}

bool BackgroundJob::wait(double seconds) const {
  return report_.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready;
}

std::vector<BackgroundJob::Message> BackgroundJob::take_messages() {
  const std::scoped_lock lock(messages_mutex_);
  return std::exchange(messages_, {});
}

}  // namespace gpuproc::python
