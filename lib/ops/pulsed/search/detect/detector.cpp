#include "ops/pulsed/search/detect/detector.hpp"

#include <cstring>

#include "core/log.hpp"
#include "ops/pulsed/search/detect/period_search.hpp"

namespace gpuproc::detect {
namespace {

/// Takes the peaks of a search of one period.
class PeakSink final : public Sink {
 public:
  explicit PeakSink(Index gates) { peaks.fill(std::vector<float>(gates)); }

  void write(const Block& block, const std::byte* data) override {
    if (block.dataset == 0) return;  // /pulses
    std::memcpy(&peaks[block.dataset - 1][block.entries.begin], data,
                block.elements() * sizeof(float));
  }

  Peaks peaks;
};

/// Several periods take their rounds side by side on the threads, and then one after another have
/// their changed gates searched on the device.
class Detector {
 public:
  Detector(const PulseTrain& train, const CleaningOptions& cleaning, const SearchGrid& grid,
           PassContext& job)
      : train_(train),
        recording_(train, cleaning, grid.walk, job.pool()),
        grid_(grid),
        job_(job),
        gates_(length_of(train.gates.delays)),
        screen_(train, grid),
        pulses_(job.output().open("pulses")) {
    for (int map = 0; map < kPeakMaps; ++map) maps_[map] = job.output().open(kPeakMapNames[map]);
  }

  std::vector<double> run() {
    const Range periods{divide_up(job_.rows().begin, gates_), divide_up(job_.rows().end, gates_)};
    constexpr Index kBytesPerCodeSample = 48;
    const Index bytes =
        capped_product(*grid_.options.coherent, train_.code_length * kBytesPerCodeSample) +
        gates_ * kDetectionBytesPerGate +
        HostPulses::bytes_for(recording_.reading, recording_.cleaning, *grid_.options.coherent,
                              job_.pool());
    const Index at_once = std::clamp<Index>(std::min(job_.max_memory(), 256 * kMiB) / bytes, 1,
                                            Index{8} * job_.pool().threads());
    for (Index i = 0; i < divide_up(periods.size(), at_once); ++i)
      examine(piece(periods, at_once, i));
    warn();
    return std::move(rows_);
  }

 private:
  /// Null if its peaks show at once that it has no target.
  std::unique_ptr<PeriodSearch> open_period(Index period, Index valid_pulses) {
    if (valid_pulses == 0) return nullptr;
    const Range rows = intersect(job_.rows(), {period * gates_, (period + 1) * gates_});
    Peaks peaks;
    for (int map = 0; map < kPeakMaps; ++map) {
      peaks[map].resize(gates_);
      read_flat(*maps_[map], rows, peaks[map].data());
    }
    // Where some samples are left out, NaN is a gate that has none.
    const auto overflows = [this](float value) {
      return train_.has_unusable() ? std::isinf(value) : !std::isfinite(value);
    };
    if (std::ranges::any_of(peaks[kPeakPower], overflows)) ++overflowed_;
    const bool screened = rows.size() == gates_ && !screen_.needs_samples(valid_pulses);
    if (screened && screen_.candidates(peaks, valid_pulses, nullptr).empty()) return nullptr;
    return std::make_unique<PeriodSearch>(recording_, grid_, screen_, ffts_, period, valid_pulses,
                                          std::move(peaks), rows.size());
  }

  void examine(Range periods) {
    job_.check_stop();
    std::vector<double> valid_pulses(periods.size());
    read_flat(*pulses_, periods, valid_pulses.data());
    std::vector<std::unique_ptr<PeriodSearch>> searches(periods.size());
    job_.pool().for_each(periods.size(), [&](Index i) {
      searches[i] = open_period(periods.begin + i, static_cast<Index>(valid_pulses[i]));
      if (searches[i] && searches[i]->stale_gates().empty()) searches[i]->take_round();
    });

    while (true) {
      std::vector<PeriodSearch*> unfinished;
      for (const std::unique_ptr<PeriodSearch>& search : searches) {
        if (!search || search->stale_gates().empty()) continue;
        job_.check_stop();
        const log::Scope silence(nullptr);  // The plan of each small search is of no interest.
        PeakSink sink(length_of(search->stale_gates()));
        job_.run(*make_search(search->stale_train(), grid_), sink);
        search->refresh(sink.peaks);
        unfinished.push_back(search.get());
      }
      if (unfinished.empty()) break;
      job_.pool().for_each(length_of(unfinished), [&](Index i) { unfinished[i]->take_round(); });
    }
    for (Index i = 0; i < periods.size(); ++i) {
      if (searches[i]) report(periods.begin + i, *searches[i]);
    }
  }

  [[nodiscard]] Index nearest_gate(Index delay) const {
    const std::vector<Index>& delays = train_.gates.delays;
    const Index above = screen_.places_of({delay, delay}).begin;
    const Index next = screen_.by_delay()[std::min(above, gates_ - 1)];
    const Index previous = screen_.by_delay()[std::max<Index>(above - 1, 0)];
    return std::abs(delays[next] - delay) <= std::abs(delays[previous] - delay) ? next : previous;
  }

  void report(Index number, const PeriodSearch& search) {
    const Period& period = search.period();
    const double rate = grid_.sample_rate;
    const double per_frequency = -grid_.wavelength * rate / 2;
    const double per_chirp = grid_.wavelength * rate * rate;
    crowded_ += search.was_crowded() ? 1 : 0;
    for (const Target& target : search.targets()) {
      const Track& track = target.track;
      const Index delay = std::llround(track.delay);
      double* row = &*rows_.insert(rows_.end(), kDetectionColumns, 0.0);
      row[kPeriod] = static_cast<double>(number);
      row[kGate] = static_cast<double>(nearest_gate(delay));
      row[kTime] = train_.exact_time(period.scheduled.begin) / rate;
      row[kRange] = train_.range_at(static_cast<double>(delay));
      row[kVelocity] = track.frequency * per_frequency + 0.0;
      // A chirp that was held is exactly the one that was asked for.
      row[kAcceleration] = target.errors.chirp == 0 && grid_.options.accelerations.count == 1
                               ? grid_.options.accelerations.first
                               : track.chirp * per_chirp;
      row[kSnr] = target.power / target.noise.power;
      row[kVelocityError] = target.errors.frequency * std::abs(per_frequency);
      row[kAccelerationError] = target.errors.chirp * std::abs(per_chirp);
      const double moved =
          std::abs(track.moved(period, period.pulses() - 1) - track.moved(period, 0));
      if (!grid_.options.range_walk && moved > period.resolution) ++walkers_;
    }
  }

  void warn() const {
    if (overflowed_ > 0) {
      log::warning(
          "{} periods have powers beyond float32, so those gates have no valid peak or "
          "detection; scale the echo down, as gpuproc scale does",
          overflowed_.load());
    }
    if (walkers_ > 0) {
      log::warning(
          "{} detections move by more than the range resolution within their period, so "
          "weaker targets are missed; pass --range-walk",
          walkers_);
    }
    if (crowded_ > 0) {
      log::warning(
          "{} periods have more than {} targets within a code's length; the rest are left out",
          crowded_, PeriodSearch::kMostOverlapping);
    }
  }

  const PulseTrain& train_;
  Recording recording_;
  const SearchGrid& grid_;
  PassContext& job_;
  Index gates_;
  Screen screen_;
  FftCache ffts_;
  SourcePtr pulses_;
  std::array<SourcePtr, kPeakMaps> maps_;
  std::vector<double> rows_;
  std::atomic<Index> overflowed_ = 0;
  Index walkers_ = 0;
  Index crowded_ = 0;
};

}  // namespace
}  // namespace gpuproc::detect

std::vector<double> gpuproc::detect_targets(const PulseTrain& train,
                                            const CleaningOptions& cleaning, const SearchGrid& grid,
                                            PassContext& job) {
  return detect::Detector(train, cleaning, grid, job).run();
}
