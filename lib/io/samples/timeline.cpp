#include "io/samples/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/read/validity_mask.hpp"

namespace gpuproc {
namespace {

using Stretch = Timeline::Stretch;

/// The last stretch that begins at or before `sample`, or else the first.
std::vector<Stretch>::const_iterator stretch_at(const std::vector<Stretch>& stretches, Index sample,
                                                Index Stretch::*counted) {
  return std::ranges::upper_bound(stretches.begin() + 1, stretches.end(), sample, {}, counted) - 1;
}

class PlacedSource final : public Source {
 public:
  PlacedSource(ArrayInfo info, SourcePtr stored, std::vector<Stretch> stretches, Index first)
      : Source(std::move(info)),
        stored_(std::move(stored)),
        stretches_(std::move(stretches)),
        first_(first) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (box.count[0] == 0) return;
    const Index bytes = element_count(box.count) / box.count[0] * size_of(type);
    const Range wanted{first_ + box.start[0], first_ + box.start[0] + box.count[0]};
    Index done = 0;
    for (auto stretch = stretch_at(stretches_, wanted.begin, &Stretch::place);
         stretch != stretches_.end() && stretch->place < wanted.end; ++stretch) {
      const Index end = stretch + 1 == stretches_.end() ? stored_->shape()[0] : stretch[1].stored;
      const Range part =
          intersect(wanted, {stretch->place, stretch->place + end - stretch->stored});
      if (part.empty()) continue;
      blank({done, part.begin - wanted.begin}, bytes, out);
      Box inner = box;
      inner.start[0] = stretch->stored + part.begin - stretch->place;
      inner.count[0] = part.size();
      stored_->read(inner, type, out + (part.begin - wanted.begin) * bytes);
      done = part.end - wanted.begin;
    }
    blank({done, wanted.size()}, bytes, out);
  }

  void prefetch() const override { stored_->prefetch(); }

 private:
  SourcePtr stored_;
  std::vector<Stretch> stretches_;
  Index first_;
};

}  // namespace

Timeline::Timeline(const SampleLayout& layout, Range stored, std::optional<double> sample_rate)
    : count_(stored.size()), sample_rate_(sample_rate), stretches_{{}} {
  const double tick = static_cast<double>(layout.time_step) * 1e-9 * sample_rate.value_or(0);
  has_exact_times_ = sample_rate && tick < 1.001;
  Index lost = 0;
  std::optional<Index> index_of_place_0;
  for (const Capture& capture : layout.captures) {
    const Index place = capture.first_sample + lost;
    long double jump = 0;
    bool is_known = true;
    if (capture.stream_index && index_of_place_0) {
      jump = static_cast<long double>(*capture.stream_index) - *index_of_place_0 - place;
    } else if (capture.time && sample_rate && !stamps_.empty() &&
               stamps_.back().jumps_before == length_of(unknown_jumps_)) {
      jump = (static_cast<long double>(*capture.time) - stamps_.back().time) * *sample_rate / 1e9L -
             (place - stamps_.back().place);
      if (std::abs(jump) < tick - 1e-3) jump = 0;  // The rounding of the times explains it.
      jump = std::round(jump);
      is_known = has_exact_times_ || jump == 0;
    }
    if (!is_known || jump < 0 || 2 * (jump + place) > kHuge) {
      unknown_jumps_.push_back(capture.first_sample);
      index_of_place_0.reset();
    } else if (jump > 0) {
      lost += static_cast<Index>(jump);
      stretches_.push_back({capture.first_sample, capture.first_sample + lost});
    }
    if (capture.stream_index)
      index_of_place_0 = *capture.stream_index - capture.first_sample - lost;
    if (capture.time)
      stamps_.push_back({capture.first_sample + lost, *capture.time, length_of(unknown_jumps_)});
  }

  const Index origin = place_of(stored.begin);
  std::erase_if(stretches_, [stored](const Stretch& stretch) {
    return stretch.stored <= stored.begin || stretch.stored >= stored.end;
  });
  for (Stretch& stretch : stretches_)
    stretch = {stretch.stored - stored.begin, stretch.place - origin};
  stretches_.insert(stretches_.begin(), Stretch());
  for (Index& sample : unknown_jumps_) sample -= stored.begin;
  for (Stamp& stamp : stamps_) stamp.place -= origin;
}

Index Timeline::place_of(Index stored) const {
  const auto stretch = stretch_at(stretches_, stored, &Stretch::stored);
  return stretch->place + stored - stretch->stored;
}

Index Timeline::stored_from(Index place) const {
  const auto stretch = stretch_at(stretches_, place, &Stretch::place);
  const Index stored = stretch->stored + place - stretch->place;
  return stretch + 1 == stretches_.end() ? stored : std::min(stored, stretch[1].stored);
}

std::optional<Index> Timeline::unknown_jump_in(Range samples) const {
  const auto jump = std::ranges::upper_bound(unknown_jumps_, samples.begin);
  return jump != unknown_jumps_.end() && *jump < samples.end ? std::optional(*jump) : std::nullopt;
}

std::optional<long double> Timeline::time_of(Index place) const {
  if (!sample_rate_) return std::nullopt;
  const Index jumps =
      std::ranges::upper_bound(unknown_jumps_, stored_from(place)) - unknown_jumps_.begin();
  const auto usable = std::ranges::equal_range(stamps_, jumps, {}, &Stamp::jumps_before);
  if (usable.empty()) return std::nullopt;
  const auto stamp =
      std::ranges::upper_bound(usable.begin() + 1, usable.end(), place, {}, &Stamp::place) - 1;
  return stamp->time + 1e9L * (place - stamp->place) / *sample_rate_;
}

SourcePtr Timeline::placed(const SourcePtr& source, Range places) const {
  if (lost_samples() == 0 && places == Range{0, count_}) return source;
  ArrayInfo info{source->name(), source->shape(), source->encoding()};
  info.shape[0] = places.size();
  return std::make_shared<PlacedSource>(std::move(info), source, stretches_, places.begin);
}

}  // namespace gpuproc
