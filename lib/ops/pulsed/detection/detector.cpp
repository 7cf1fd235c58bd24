#include "ops/pulsed/detection/detector.hpp"

#include <numeric>

#include "core/log.hpp"
#include "ops/pulsed/detection/period_detector.hpp"

namespace gpuproc::detect {
namespace {

/// Several periods take their rounds side by side on the threads. Those whose grids need the device
/// then have their changed gates searched there, one after another.
class Detector {
 public:
  Detector(Recording& recording, const Grids& grids, PassContext& job)
      : recording_(recording),
        train_(recording.reading.train),
        grids_(grids),
        job_(job),
        pulses_(job.output().open("pulses")),
        by_delay_(train_.gates.delays.size()) {
    std::iota(by_delay_.begin(), by_delay_.end(), 0);
    std::ranges::stable_sort(by_delay_, {}, [this](Index gate) { return delay_of(gate); });
    share_memory();
  }

  std::vector<Detection> run(Range periods) {
    for (Index i = 0; i < divide_up(periods.size(), at_once_); ++i)
      examine(piece(periods, at_once_, i));
    if (crowded_ > 0) {
      log::warning(
          "{} periods have more than {} targets within a code's length; the rest are left out",
          crowded_.load(), PeriodDetector::kMostOverlapping);
    }
    return std::move(detections_);
  }

 private:
  /// One period at a time always has room, since it can read its samples again and again.
  void share_memory() {
    constexpr Index kOutsideBudget = 4 * kMiB;
    const Index length = recording_.setup.period_length;
    const Index budget = job_.max_memory() + kOutsideBudget;
    const Index open =
        grids_.bytes + 64 * length +
        HostPulses::bytes_for(recording_.reading, recording_.cleaning, length, job_.pool());
    const Index scratch = 160 * (train_.code_length + 2 * kLongestProfile) + 256 * length;
    const Index samples = capped_product(32 * length, train_.code_length + 512);
    const Index wanted = open + scratch + std::min(samples, 16 * kMiB);
    workers_ = static_cast<int>(std::clamp<Index>(budget / wanted, 1, job_.pool().threads()));
    at_once_ = std::clamp<Index>(budget / 4 / open, workers_, Index{16} * workers_);
    recording_.cache_bytes = std::max<Index>((budget - at_once_ * open) / workers_ - scratch, kMiB);
  }

  void examine(Range periods) {
    job_.check_stop();
    std::vector<double> valid_pulses(periods.size());
    read_flat(*pulses_, periods, valid_pulses.data());
    std::vector<std::unique_ptr<PeriodDetector>> detectors(periods.size());
    std::vector<std::vector<Detection>> found(periods.size());
    const auto go_on = [&](Index i) {
      std::unique_ptr<PeriodDetector>& detector = detectors[i];
      while (detector && !detector->grid().needs_device()) {
        if (detector->take_round()) continue;
        found[i] = report(periods.begin + i, *detector);
        detector.reset();
      }
      if (detector) detector->grid().residual.release();
    };
    job_.pool().for_each_on_workers(periods.size(), workers_, [&](Index i, int /*worker*/) {
      if (valid_pulses[i] == 0) return;
      if (auto grid = grids_.open(periods.begin + i, static_cast<Index>(valid_pulses[i])))
        detectors[i] = std::make_unique<PeriodDetector>(std::move(grid));
      go_on(i);
    });
    while (std::ranges::any_of(detectors, [](const auto& one) { return one != nullptr; })) {
      for (const std::unique_ptr<PeriodDetector>& detector : detectors) {
        if (!detector) continue;
        job_.check_stop();
        detector->grid().search_on_device(job_);
        detector->grid().residual.release();
      }
      job_.pool().for_each_on_workers(periods.size(), workers_,
                                      [&](Index i, int /*worker*/) { go_on(i); });
    }
    for (const std::vector<Detection>& some : found)
      detections_.insert(detections_.end(), some.begin(), some.end());
  }

  [[nodiscard]] Index delay_of(Index gate) const { return train_.gates.delays[gate]; }

  [[nodiscard]] Index nearest_gate(double delay) const {
    const auto above = std::ranges::partition_point(
        by_delay_, [&](Index gate) { return real(delay_of(gate)) < delay; });
    const Index next = *std::min(above, by_delay_.end() - 1);
    const Index previous = *(std::max(above, by_delay_.begin() + 1) - 1);
    return std::abs(real(delay_of(next)) - delay) <= std::abs(real(delay_of(previous)) - delay)
               ? next
               : previous;
  }

  [[nodiscard]] Detection detection_of(const Period& period, const Target& target) const {
    const Track& track = target.track();
    const double rate = train_.sample_rate.value_or(1);
    const double per_frequency = -recording_.wavelength * rate / 2;
    const double per_chirp = recording_.wavelength * rate * rate;
    const double time = track.sending_time(period);
    const double delay = track.delay_at(time);
    Detection row{};
    row[kGate] = real(nearest_gate(delay));
    row[kTime] = train_.exact_time(period.scheduled.begin) / rate;
    row[kRange] = train_.range_at(delay);
    row[kFrequency] = track.frequency;
    // A receding target meets each wave later, which adds v / c to its Doppler shift.
    row[kVelocity] = track.frequency_at(time) * per_frequency / (1 + track.rate_at(time) / 2) + 0.0;
    row[kAcceleration] = track.chirp * per_chirp + 0.0;
    row[kSnr] = target.snr();
    row[kRangeError] = target.fit.delay_error * (train_.range_at(1) - train_.range_at(0));
    row[kVelocityError] = target.fit.frequency_error * std::abs(per_frequency);
    row[kAccelerationError] = target.fit.chirp_error * std::abs(per_chirp);
    return row;
  }

  std::vector<Detection> report(Index number, const PeriodDetector& detector) {
    crowded_ += detector.was_crowded() ? 1 : 0;
    std::vector<Target> targets = detector.targets();
    std::ranges::stable_sort(targets, std::greater(),
                             [](const Target& target) { return target.fit.power; });
    std::vector<Detection> rows;
    for (const Target& target : targets)
      rows.emplace_back(detection_of(detector.grid().period, target))[kPeriod] = real(number);
    return rows;
  }

  Recording& recording_;
  const PulseTrain& train_;
  const Grids& grids_;
  PassContext& job_;
  SourcePtr pulses_;
  std::vector<Index> by_delay_;
  int workers_ = 1;
  Index at_once_ = 1;
  std::vector<Detection> detections_;
  std::atomic<Index> crowded_ = 0;
};

}  // namespace

std::vector<Detection> detect_targets(Recording& recording, const Grids& grids, Range periods,
                                      PassContext& job) {
  return Detector(recording, grids, job).run(periods);
}

}  // namespace gpuproc::detect
