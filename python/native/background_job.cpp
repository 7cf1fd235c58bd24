#include "python/native/background_job.hpp"

#include "core/start_thread.hpp"
#include "io/memory/array_set.hpp"
#include "ops/device_arrays.hpp"

namespace gpuproc::python {
namespace {

/// Lends a session's device to the arrays of a job that are on it, or are to stay on it.
class DeviceLoan {
 public:
  DeviceLoan(const Request& request, bool keeps_output, Session& session) {
    const auto has_any = [](const Place& place) {
      return place.in_memory() && std::ranges::any_of(place.arrays->arrays, [](const auto& named) {
               return named.second.on_device;
             });
    };
    std::ranges::copy_if(request.inputs, std::back_inserter(places_), has_any);
    if (has_any(request.job.reading.beside)) places_.push_back(request.job.reading.beside);
    if (keeps_output) places_.push_back(request.output);
    if (places_.empty()) return;
    const std::shared_ptr<const ArrayDevice> device = arrays_on(session.device());
    // The caller's arrays are complete once this stream has come so far.
    session.device().wait_for_default_stream();
    for (const Place& place : places_) place.arrays->device = device;
  }
  DeviceLoan(const DeviceLoan&) = delete;
  DeviceLoan& operator=(const DeviceLoan&) = delete;
  ~DeviceLoan() {
    for (const Place& place : places_) place.arrays->device.reset();
  }

 private:
  std::vector<Place> places_;
};

}  // namespace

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

BackgroundJob::Work whole_job(Request request, bool on_device) {
  return [request = std::move(request), on_device](Session& session, const Callbacks& callbacks) {
    const DeviceLoan loan(request, on_device, session);
    return session.run(request, callbacks);
  };
}

BackgroundJob::BackgroundJob(const std::shared_ptr<SessionThread>& session, Work work,
                             std::shared_ptr<FetchQueue> fetches)
    : work_(std::move(work)), fetches_(std::move(fetches)), session_(session) {
  const auto note = [this](log::Level level, std::string_view text) {
    const std::scoped_lock lock(messages_mutex_);
    messages_.emplace_back(level, text);
  };
  callbacks_ = {.log = note,
                .progress = [this](double share) { progress_ = share; },
                .stop_requested = [this] { return stop_asked_.load(); }};
  session->queue(SessionThread::Task([this, taken = taken_, queue = fetches_](Session& own) {
    if (taken->exchange(true)) return;
    // Once it is fulfilled, this job may be gone at any moment.
    std::promise<Report> outcome = std::move(outcome_);
    try {
      outcome.set_value([&] {
        const log::Scope scope(&callbacks_.log);
        return work_(own, callbacks_);
      }());
    } catch (...) {
      outcome.set_exception(std::current_exception());
    }
    if (queue) queue->wake();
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
  // Once the job is stopped, nobody takes its wishes, and they must not cut the wait short.
  if (fetches_ && !stop_asked_ && seconds > 0) fetches_->wait_for_work(std::exchange(seconds, 0));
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
