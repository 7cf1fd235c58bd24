#include "ops/pulsed/inputs/captured_stream.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "core/log.hpp"
#include "ops/pulsed/inputs/recorded_facts.hpp"

namespace gpuproc {

CapturedStream::CapturedStream(const SampleFile& file, PulseArray array, Index skipped,
                               std::optional<double> sample_rate)
    : file_(&file),
      array_(std::move(array)),
      skipped_(skipped),
      sample_rate_(sample_rate),
      timeline_(std::make_shared<Timeline>(file.layout(), Range{skipped, skipped + array_.length()},
                                           sample_rate)) {}

std::optional<CapturedStream> CapturedStream::of(const Input& input, const std::string& location,
                                                 const PulseArray& array,
                                                 std::optional<double> sample_rate) {
  const auto* file = dynamic_cast<const SampleFile*>(input.opened().back().first);
  const Shape& shape = array.source().shape();
  if (file == nullptr || file->layout().captures.empty() || shape.empty() ||
      shape[0] != array.samples() || array.rows() > 1) {
    return std::nullopt;
  }
  // A location is spelled in full, as in "/echo[100:900,1]".
  const std::size_t bracket = location.rfind('[');
  const Index skipped =
      location.ends_with(']') ? std::strtoll(&location[bracket + 1], nullptr, 10) : 0;
  const std::optional<double> own = file->layout().sample_rate;
  CapturedStream stream(*file, array, skipped, own > 0 ? own : sample_rate);
  stream.is_aligned_by_user_ = skipped > 0 || location.ends_with("[:]");
  return stream;
}

EchoClock CapturedStream::clock() const {
  return {timeline_->time_of(0), timeline_->has_exact_times(), sample_rate_.value_or(0),
          timeline_->size()};
}

PulseArray CapturedStream::with_gaps() const {
  if (timeline_->lost_samples() > 0) {
    log::info("by its captures, {} lost {} samples; they are gaps", array_.name(),
              timeline_->lost_samples());
  }
  return array_.with_other_length(
      timeline_->placed(array_.shared_source(), {0, timeline_->size()}));
}

PulseArray CapturedStream::aligned_with(const EchoClock& echo) const {
  const EchoClock own = clock();
  if (is_aligned_by_user_ || !own.start || !echo.start) return with_gaps();
  const long double shift = std::round((*echo.start - *own.start) * 1e-9L * echo.sample_rate);
  if (shift == 0) return with_gaps();
  const bool overlap = shift < own.samples && -shift < echo.samples;
  if (!overlap || !own.is_exact || !echo.is_exact) {
    throw InputError(
        "{} starts {:.9g} s after the echo, {}. If you know which of its samples is the echo's "
        "first, name it by a slice, as in --tx '{}[0:]'",
        array_.name(), static_cast<double>((*own.start - *echo.start) * 1e-9L),
        overlap ? "but their times are too coarse to align them to a sample"
                : "so they have no time in common",
        file_->path().string());
  }
  const auto first = static_cast<Index>(shift);
  log::info("by their times, the echo begins at sample {} of {}", first, array_.name());
  return array_.with_other_length(timeline_->placed(array_.shared_source(), {first, own.samples}));
}

void CapturedStream::place(Schedule& schedule) const {
  if (timeline_->lost_samples() == 0) return;
  if (schedule.first) schedule.first = timeline_->place_of(std::min(*schedule.first, kHuge));
  if (schedule.starts) {
    auto starts = std::make_shared<std::vector<Index>>(*schedule.starts);
    for (Index& start : *starts) start = timeline_->place_of(start);
    schedule.starts = std::move(starts);
  }
  schedule.next_recorded_sample = [timeline = timeline_](Index place) {
    return timeline->place_of(timeline->stored_from(place));
  };
}

Range CapturedStream::stored_samples_of(const PulseTrain& train) const {
  const PulsePlaces& places = train.places;
  const Index first = timeline_->stored_from(places.start(0));
  const Index end = timeline_->stored_from(places.start(train.pulse_count - 1) + places.reach);
  return {first, std::max(end, first + 1)};
}

void CapturedStream::require_known_times(const PulseTrain& train) const {
  const std::optional<Index> jump = timeline_->unknown_jump_in(stored_samples_of(train));
  if (!jump) return;
  const std::string problem = fmt::format(
      "{}: time jumps at sample {}, backwards or by more than its captures can give to a sample",
      file_->path().string(), skipped_ + *jump);
  if (train.listed_starts) {
    return log::warning("{}, so the times of the later pulses leave that jump out", problem);
  }
  throw InputError(
      "{}, so the pulses after it cannot be found; take one side of it with --pulses, and for the "
      "later side name a pulse's start with --first",
      problem);
}

std::optional<double> CapturedStream::carrier_of(const PulseTrain& train) const {
  return captured_carrier(file_->layout(), shifted(stored_samples_of(train), skipped_),
                          file_->path());
}

std::optional<std::string> CapturedStream::epoch_of(const PulseTrain& train) const {
  const std::optional<long double> time = timeline_->time_of(train.places.start(0));
  if (!time || *time < 0 || *time > 9e18L) return std::nullopt;
  return digital_rf::Clock{1'000'000'000, 1}.utc(std::llround(*time));
}

}  // namespace gpuproc
