#include "io/samples/captured_stream.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "core/log.hpp"
#include "io/recorded_facts.hpp"

namespace gpuproc {

CapturedStream::CapturedStream(const SampleFile& file, SourcePtr array, Index skipped,
                               std::optional<double> sample_rate)
    : file_(&file),
      array_(std::move(array)),
      skipped_(skipped),
      sample_rate_(sample_rate),
      timeline_(std::make_shared<Timeline>(
          file.layout(), Range{skipped, skipped + array_->shape()[0]}, sample_rate)) {}

std::optional<CapturedStream> CapturedStream::of(const Input& input, const std::string& location,
                                                 SourcePtr array,
                                                 std::optional<double> sample_rate) {
  const auto* file = dynamic_cast<const SampleFile*>(input.opened().back().first);
  if (file == nullptr || file->layout().captures.empty()) return std::nullopt;
  // A location is spelled in full, as in "/echo[100:900,1]".
  const std::size_t bracket = location.rfind('[');
  const Index skipped =
      location.ends_with(']') ? std::strtoll(&location[bracket + 1], nullptr, 10) : 0;
  const std::optional<double> own = file->layout().sample_rate;
  CapturedStream stream(*file, std::move(array), skipped, own > 0 ? own : sample_rate);
  stream.is_aligned_by_user_ = skipped > 0 || location.ends_with("[:]");
  return stream;
}

EchoClock CapturedStream::clock() const {
  return {timeline_->time_of(0), timeline_->has_exact_times(), sample_rate_.value_or(0),
          timeline_->size()};
}

SourcePtr CapturedStream::with_gaps() const {
  if (timeline_->lost_samples() > 0) {
    log::info("by its captures, {} lost {} samples; they are gaps", array_->name(),
              timeline_->lost_samples());
  }
  return timeline_->placed(array_, {0, timeline_->size()});
}

SourcePtr CapturedStream::aligned_with(const EchoClock& echo) const {
  const EchoClock own = clock();
  if (is_aligned_by_user_ || !own.start || !echo.start) return with_gaps();
  const long double shift = std::round((*echo.start - *own.start) * 1e-9L * echo.sample_rate);
  if (shift == 0) return with_gaps();
  const bool overlap = shift < own.samples && -shift < echo.samples;
  if (!overlap || !own.is_exact || !echo.is_exact) {
    throw InputError(
        "{} starts {:.9g} s after the echo, {}. If you know which of its samples is the echo's "
        "first, name it by a slice, as in --tx '{}[0:]'",
        array_->name(), static_cast<double>((*own.start - *echo.start) * 1e-9L),
        overlap ? "but their times are too coarse to align them to a sample"
                : "so they have no time in common",
        file_->path().string());
  }
  const auto first = static_cast<Index>(shift);
  log::info("by their times, the echo begins at sample {} of {}", first, array_->name());
  return timeline_->placed(array_, {first, own.samples});
}

Range CapturedStream::stored_samples_at(Range places) const {
  const Index first = timeline_->stored_from(places.begin);
  const Index end = timeline_->stored_from(places.end);
  return {first, std::max(end, first + 1)};
}

std::optional<Index> CapturedStream::unknown_jump_in(Range places) const {
  const std::optional<Index> jump = timeline_->unknown_jump_in(stored_samples_at(places));
  return jump ? std::optional(timeline_->place_of(*jump)) : std::nullopt;
}

void CapturedStream::refuse_jump(Index place, const std::string& consequence) const {
  throw InputError(
      "{}: time jumps at sample {}, backwards or by more than its captures can give to a sample, "
      "{}",
      file_->path().string(), skipped_ + timeline_->stored_from(place), consequence);
}

std::optional<double> CapturedStream::carrier_at(Range places) const {
  return captured_carrier(file_->layout(), shifted(stored_samples_at(places), skipped_),
                          file_->path());
}

std::optional<std::string> CapturedStream::utc_at(Index place) const {
  const std::optional<long double> time = timeline_->time_of(place);
  if (!time || *time < 0 || *time > 9e18L) return std::nullopt;
  return digital_rf::Clock{1'000'000'000, 1}.utc(std::llround(*time));
}

}  // namespace gpuproc
