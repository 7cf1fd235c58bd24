#include "python/native/background_job.hpp"

#include "core/start_thread.hpp"

namespace gpuproc::python {

SessionThread::SessionThread(const SessionOptions& options)
    : thread_(start_thread([this, session = std::make_unique<Session>(options)] {
        while (std::optional<Task> task = tasks_.pop()) (*task)(*session);
        // The session ends here too, as freeing a GPU's memory makes it the thread's current one.
      })) {}

std::shared_ptr<SessionThread> make_session(const OptionTexts& options) {
  SessionOptions chosen;
  OptionTable table;
  chosen.declare_device(table);
  chosen.declare_threads(table);
  table.set(options);
  return std::make_shared<SessionThread>(chosen);
}

BackgroundJob::BackgroundJob(const std::shared_ptr<SessionThread>& session, Request request)
    : request_(std::move(request)), session_(session) {
  const auto note = [this](log::Level level, std::string_view text) {
    const std::scoped_lock lock(messages_mutex_);
    messages_.emplace_back(level, text);
  };
  callbacks_ = {.log = note,
                .progress = [this](double share) { progress_ = share; },
                .stop_requested = [this] { return stop_asked_.load(); }};
  session->queue(SessionThread::Task([this, taken = taken_](Session& own) {
    if (taken->exchange(true)) return;
    // Once it is fulfilled, this job may be gone at any moment.
    std::promise<Report> outcome = std::move(outcome_);
    try {
      outcome.set_value(own.run(request_, callbacks_));
    } catch (...) {
      outcome.set_exception(std::current_exception());
    }
  }));
}

BackgroundJob::~BackgroundJob() {
  stop();
  report_.wait();
}

void BackgroundJob::stop() {
  stop_asked_ = true;
  if (!taken_->exchange(true)) outcome_.set_exception(std::make_exception_ptr(Stopped()));
}

bool BackgroundJob::wait(double seconds) {
  if (report_.wait_for(std::chrono::duration<double>(seconds)) != std::future_status::ready)
    return false;
  session_.store(nullptr);
  return true;
}

std::vector<BackgroundJob::Message> BackgroundJob::take_messages() {
  const std::scoped_lock lock(messages_mutex_);
  return std::exchange(messages_, {});
}

}  // namespace gpuproc::python
