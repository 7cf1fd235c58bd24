#include "ops/pulsed/detection/detector.hpp"

#include "core/start_thread.hpp"

namespace gpuproc::detect {

Detector::Detector(Recording& recording, Share share, Index periods, Index bytes)
    : recording_(recording),
      share_(std::move(share)),
      period_count_(periods),
      bytes_(bytes),
      reporter_(recording, share_.device) {}

Detector::~Detector() {
  is_abandoned_ = true;
  stop_thread();
}

/// One period at a time always has room, since it can read its samples again and again.
void Detector::share_memory() {
  constexpr Index kOutsideBudget = 4 * kMiB;
  if (!share_.has_memory_limit) recording_.reruns.lift_limit();
  const Index length = recording_.setup.period_length;
  const Index code_length = recording_.reading.train.code_length;
  const Index budget = share_.max_memory() + kOutsideBudget;
  const Index scratch =
      bytes_ + 160 * (code_length + 2 * kLongestProfile) + 320 * length +
      HostPulses::bytes_for(recording_.reading, recording_.cleaning, length, recording_.pool);
  const Index samples = capped_product(32 * length, code_length + 512);
  const Index wanted = scratch + std::clamp(samples, kLeastCache, 48 * kMiB);
  workers_ = static_cast<int>(std::clamp<Index>(
      budget / wanted, 1, std::min<Index>(recording_.pool.threads(), period_count_)));
  // As many periods as wait are being examined meanwhile.
  most_waiting_ = std::clamp<Index>(budget / 16 / bytes_, workers_, Index{256} * workers_);
  recording_.cache_bytes =
      std::max((budget - 2 * most_waiting_ * bytes_) / workers_ - scratch, kLeastCache);
  reporter_.share_memory();
}

void Detector::dismiss(Index period) const {
  const Index length = recording_.setup.period_length;
  recording_.cleaning.backgrounds->forget({period * length, (period + 1) * length});
}

void Detector::add(Index period, Open open) {
  if (workers_ == 0) share_memory();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return failure_ || length_of(waiting_) < most_waiting_; });
  if (failure_) std::rethrow_exception(failure_);
  waiting_.emplace_back(period, std::move(open));
  if (length_of(waiting_) != workers_) return;
  // A share with no more periods than workers is examined by finish(), and needs no thread.
  if (!thread_.joinable() && period_count_ > workers_)
    thread_ = start_thread([this, listener = log::listener()] { examine_as_they_come(listener); });
  changed_.notify_all();
}

void Detector::examine_as_they_come(const log::Listener* listener) {
  const log::Scope scope(listener);
  std::unique_lock lock(mutex_);
  while (!failure_) {
    changed_.wait(lock, [this] { return has_all_ || length_of(waiting_) >= workers_; });
    if (has_all_) return;
    const Periods periods = std::exchange(waiting_, {});
    changed_.notify_all();
    lock.unlock();
    std::exception_ptr failure;
    try {
      examine(periods);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
  }
  changed_.notify_all();
}

void Detector::stop_thread() {
  {
    const std::scoped_lock lock(mutex_);
    has_all_ = true;
  }
  changed_.notify_all();
  thread_ = {};
}

std::vector<Detection> Detector::finish() {
  stop_thread();
  if (failure_) std::rethrow_exception(failure_);
  examine(std::exchange(waiting_, {}));
  return std::move(detections_);
}

void Detector::examine(const Periods& periods) {
  std::vector<std::vector<Detection>> found(periods.size());
  recording_.pool.for_each_on_workers(length_of(periods), workers_, [&](Index i, int /*worker*/) {
    const auto& [period, open] = periods[i];
    if (!is_abandoned_) found[i] = targets_of(open());
    dismiss(period);
  });
  for (const std::vector<Detection>& some : found)
    detections_.insert(detections_.end(), some.begin(), some.end());
}

std::vector<Detection> Detector::targets_of(std::unique_ptr<Grid> grid) {
  if (!grid) return {};
  PeriodDetector detector(std::move(grid));
  do {
    share_.check_stop();
  } while (!is_abandoned_ && detector.take_round());
  return reporter_.rows_of(detector.grid().period, detector.targets());
}

}  // namespace gpuproc::detect
