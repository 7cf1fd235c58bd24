#include <cmath>
#include <set>

#include "core/log.hpp"
#include "ops/pulsed/feed/periods.hpp"
#include "ops/pulsed/search/search.hpp"
#include "ops/pulsed/search/threshold.hpp"
#include "ops/pulsed/statistics.hpp"

namespace gpuproc {
namespace {

struct Target {
  Index period;
  Index gate;
  double snr;
};

/// Finds the targets of a finished search, a stretch of periods at a time.
class Detector {
 public:
  Detector(WrittenOutput& results, const SearchOptions& options, Index max_memory, ThreadPool& pool)
      : power_(results.open("peak_power")),
        noise_(results.open("noise")),
        pulses_(results.open("pulses")),
        velocity_(results.open("peak_velocity")),
        acceleration_(results.open("peak_acceleration")),
        time_(results.open("time")),
        ranges_(read_all<double>(*results.open("range"))),
        gates_(length_of(ranges_)),
        pool_(pool) {
    const Attributes root = results.attributes("/");
    const Attributes search = results.attributes("peak_power");
    samples_per_metre_ = 2 * recorded_number(root, "sample_rate") / kSpeedOfLight;
    code_length_ = static_cast<Index>(recorded_number(root, "code_length"));
    blocks_ = divide_up(code_length_, options.decimation);
    nfft_ = static_cast<Index>(recorded_number(search, "nfft"));
    threshold_ = threshold_for(recorded_number(search, "independent_cells"), options.pfa);
    constexpr Index kBytesPerGate = 128;  // Where every gate is a target.
    stretch_ = std::max<Index>(1, std::min(max_memory, 64 * kMiB) / (gates_ * kBytesPerGate));
  }

  [[nodiscard]] double threshold() const { return threshold_; }
  [[nodiscard]] Index stretch_count() const { return divide_up(power_->shape().at(0), stretch_); }

  /// By period, and the strongest first.
  [[nodiscard]] std::vector<Target> targets(Index stretch) const {
    const Range periods = periods_of(stretch);
    const std::vector<float> power = read<float>(*power_, periods, gates_);
    std::vector<float> noise = read<float>(*noise_, periods, gates_);
    const std::vector<double> pulses = read<double>(*pulses_, periods, 1);
    std::vector<std::vector<Target>> found(periods.size());
    pool_.for_each_piece(periods.size(), divide_up(16 * kKiB, gates_), [&](Range some) {
      for (Index i = some.begin; i < some.end; ++i) {
        if (pulses[i] == 0) continue;
        found[i] = targets_in(periods.begin + i, power.data() + i * gates_,
                              median_of(std::span(noise).subspan(i * gates_, gates_)),
                              static_cast<Index>(pulses[i]));
      }
    });
    std::vector<Target> all;
    for (const std::vector<Target>& some : found) all.insert(all.end(), some.begin(), some.end());
    return all;
  }

  /// Writes a stretch's targets as the rows `rows` of the table.
  void write(Index stretch, const std::vector<Target>& targets, Range rows, Sink& sink) const {
    const Range periods = periods_of(stretch);
    const std::vector<double> time = read<double>(*time_, periods, 1);
    const std::vector<float> velocity = read<float>(*velocity_, periods, gates_);
    const std::vector<float> acceleration = read<float>(*acceleration_, periods, gates_);
    const auto cell = [&](Target t) { return (t.period - periods.begin) * gates_ + t.gate; };
    Index column = 0;
    const auto write_column = [&](const auto& value_of) {
      std::vector<decltype(value_of(Target{}))> values(targets.size());
      std::transform(targets.begin(), targets.end(), values.begin(), value_of);
      sink.write({column++, {0, 1}, rows}, reinterpret_cast<const std::byte*>(values.data()));
    };
    write_column([](Target t) { return t.period; });
    write_column([](Target t) { return t.gate; });
    write_column([&](Target t) { return time[t.period - periods.begin]; });
    write_column([&](Target t) { return ranges_[t.gate]; });
    write_column([&](Target t) { return velocity[cell(t)]; });
    write_column([&](Target t) { return acceleration[cell(t)]; });
    write_column([](Target t) { return static_cast<float>(t.snr); });
  }

 private:
  [[nodiscard]] Range periods_of(Index stretch) const {
    return piece({0, power_->shape().at(0)}, stretch_, stretch);
  }

  template <class T>
  static std::vector<T> read(const Source& source, Range periods, Index per_period) {
    std::vector<T> values(periods.size() * per_period);
    read_flat(source, {periods.begin * per_period, periods.end * per_period}, values.data());
    return values;
  }

  [[nodiscard]] std::vector<Target> targets_in(Index period, const float* power, double level,
                                               Index pulses) const {
    // The level is a median, which lies below the mean that the threshold refers to.
    const double least = threshold_ * level / gamma_median(std::min(nfft_, pulses * blocks_));
    std::vector<Index> candidates;
    for (Index gate = 0; gate < gates_; ++gate) {
      if (power[gate] > least) candidates.push_back(gate);
    }
    std::sort(candidates.begin(), candidates.end(), [power](Index a, Index b) {
      return power[a] != power[b] ? power[a] > power[b] : a < b;
    });
    std::vector<Target> targets;
    std::set<Index> taken;
    for (const Index gate : candidates) {
      const Index delay = std::llround(ranges_[gate] * samples_per_metre_);
      const auto nearest = taken.upper_bound(delay - code_length_);
      if (nearest != taken.end() && *nearest < delay + code_length_) continue;
      taken.insert(delay);
      targets.push_back({period, gate, power[gate] / level - 1});
    }
    return targets;
  }

  SourcePtr power_;
  SourcePtr noise_;
  SourcePtr pulses_;
  SourcePtr velocity_;
  SourcePtr acceleration_;
  SourcePtr time_;
  std::vector<double> ranges_;
  Index gates_;
  ThreadPool& pool_;
  double samples_per_metre_ = 0;
  double threshold_ = 0;
  Index code_length_ = 0;
  Index blocks_ = 0;
  Index nfft_ = 0;
  Index stretch_ = 1;
};

/// Each column is a single entry, written in pieces.
Layout table_layout(Index count, const std::string& time_units) {
  const std::string axis = "detections/detection";
  Layout layout{.axes = {index_axis(axis, count, "detection")}};
  for (const Table::Column& column : detection_table().columns) {
    const std::string& name = column.name;
    layout.datasets.push_back(
        {.name = "detections/" + name,
         .type = column.type,
         .axes = {axis},
         .attributes = {{"long_name", column.long_name},
                        {"units", name == "time" ? time_units : column.units}}});
  }
  return layout;
}

}  // namespace

Table detection_table() {
  return {"detections",
          {
              {"period", ElementType::int64, "index along /time", "1"},
              {"gate", ElementType::int64, "index along /range", "1"},
              {"time", ElementType::float64, "time of the period's first scheduled pulse", "s"},
              {"range", ElementType::float64, "range", "m"},
              {"velocity", ElementType::float32, "radial velocity at that time, positive receding",
               "m s-1"},
              {"acceleration", ElementType::float32, "radial acceleration", "m s-2"},
              {"snr", ElementType::float32, "peak power / noise level - 1, linear", "1"},
          }};
}

Attributes detect(PassContext& job, const SearchOptions& options) {
  WrittenOutput& results = job.output();
  const Detector detector(results, options, job.max_memory(), job.pool());
  // Counted first and written second, so that the table is never in memory as a whole.
  std::vector<Index> ends{0};
  for (Index stretch = 0; stretch < detector.stretch_count(); ++stretch) {
    job.check_stop();
    ends.push_back(ends.back() + length_of(detector.targets(stretch)));
  }
  const std::unique_ptr<Sink> sink = results.add(
      table_layout(ends.back(), text_in(results.attributes("time"), "units").value_or("s")));
  for (Index stretch = 0; stretch < detector.stretch_count(); ++stretch) {
    const Range rows{ends[stretch], ends[stretch + 1]};
    if (!rows.empty()) detector.write(stretch, detector.targets(stretch), rows, *sink);
  }
  sink->close();
  log::info("detections: {}", ends.back());
  return {{"detections", ends.back()}, {"threshold", detector.threshold()}};
}

}  // namespace gpuproc
