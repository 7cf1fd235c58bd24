#include "ops/pulsed/cleaning/usable_samples.hpp"

#include <cmath>

#include "ops/pulsed/feed/pulse_places.hpp"

namespace gpuproc {
namespace {

class EditedSource final : public Source {
 public:
  EditedSource(SourcePtr source, SampleEdit edit)
      : Source({source->name(), source->shape(), source->encoding()}),
        source_(std::move(source)),
        edit_(std::move(edit)) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    source_->read(box, type, out);
    edit_(shifted({0, element_count(box.count)}, Runs(shape(), box).offset(0)),
          reinterpret_cast<Complex64*>(out));
  }

 private:
  SourcePtr source_;
  SampleEdit edit_;
};

}  // namespace

class UsableSamples {
 public:
  UsableSamples(PulseTrain train, std::vector<Range> windows, SourcePtr mask)
      : train_(std::move(train)), windows_(std::move(windows)), mask_(std::move(mask)) {}

  [[nodiscard]] std::vector<Range> runs(Range positions) const {
    std::vector<Range> open = windows_.empty() ? std::vector{positions} : in_windows(positions);
    if (!mask_) return open;
    std::vector<Range> set;
    std::vector<float> flags;
    for (const Range run : open) {
      flags.resize(run.size());
      read_flat(*mask_, run, flags.data());
      for (Index at = run.begin; at < run.end; ++at) {
        if (!(std::abs(flags[at - run.begin]) > 0)) continue;  // NaN is not set.
        if (set.empty() || set.back().end != at) set.push_back({at, at});
        ++set.back().end;
      }
    }
    return set;
  }

 private:
  [[nodiscard]] std::vector<Range> in_windows(Range positions) const {
    std::vector<Range> all;
    for (const Range window : windows_) {
      // An open end is the next pulse's start, so only one pulse can have a sample.
      const bool open_ended = window.end == kHuge;
      Range pulses = pulses_reaching(train_, positions, open_ended ? Range{0, 1} : window);
      if (open_ended) pulses.begin = std::max(pulses.begin - 1, train_.scheduled.begin);
      for (Index pulse = pulses.begin; pulse < pulses.end; ++pulse) {
        const Range limit = open_ended ? until_next(train_, pulse) : recorded_with(train_, pulse);
        all.push_back(
            intersect(intersect(positions, limit), shifted(window, start_of(train_, pulse))));
      }
    }
    return merged(std::move(all));
  }

  PulseTrain train_;
  std::vector<Range> windows_;
  SourcePtr mask_;
};

std::vector<Range> merged(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  std::vector<Range> runs;
  for (const Range range : ranges) {
    if (range.empty()) continue;
    if (runs.empty() || range.begin > runs.back().end) runs.push_back(range);
    runs.back().end = std::max(runs.back().end, range.end);
  }
  return runs;
}

PulseTrain keeping_only(PulseTrain train, std::vector<Range> windows, SourcePtr mask) {
  train.usable = std::make_shared<UsableSamples>(train, std::move(windows), std::move(mask));
  train.echo = edited(train.echo, [usable = train.usable](Range positions, Complex64* samples) {
    zero_outside(usable->runs(positions), positions, samples);
  });
  return train;
}

std::vector<Range> usable_runs(const PulseTrain& train, Range positions) {
  positions = intersect(positions, {0, element_count(train.echo->shape())});
  if (positions.empty()) return {};
  return train.usable ? train.usable->runs(positions) : std::vector{positions};
}

void zero_outside(std::span<const Range> runs, Range positions, Complex64* samples) {
  Index done = 0;
  for_each_overlap(runs, positions, [&](Range run) {
    std::fill(samples + done, samples + (run.begin - positions.begin), Complex64{});
    done = run.end - positions.begin;
  });
  std::fill(samples + done, samples + positions.size(), Complex64{});
}

SourcePtr edited(SourcePtr source, SampleEdit edit) {
  return std::make_shared<EditedSource>(std::move(source), std::move(edit));
}

}  // namespace gpuproc
