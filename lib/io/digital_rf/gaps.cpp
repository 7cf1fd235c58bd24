#include "io/digital_rf/gaps.hpp"

#include <cmath>

namespace gpuproc::digital_rf {
namespace {

constexpr Index kMostListedGaps = 100;
constexpr Index kMostIndexesRead = 10'000;
constexpr Index kMostValuesRead = 128 * kMiB;

/// Is told what was recorded, in order, and notes what lies between.
class GapCounter {
 public:
  GapCounter(GapSurvey& survey, Index first) : survey_(survey), next_(first) {}

  void skip_to(Index sample) {
    if (sample <= next_) return;
    if (++survey_.gap_count <= kMostListedGaps) survey_.first_gaps.push_back({next_, sample});
    survey_.missing_samples += sample - next_;
    next_ = sample;
  }

  void recorded(Range samples) {
    if (samples.empty()) return;
    skip_to(samples.begin);
    next_ = samples.end;
  }

 private:
  GapSurvey& survey_;
  Index next_;
};

void scan_values(const Channel& channel, Range samples, GapCounter& counter) {
  constexpr Index kPiece = 64 * kKiB;
  std::vector<Complex64> values(std::min(kPiece, samples.size()));
  for (Index i = 0; i < divide_up(samples.size(), kPiece); ++i) {
    const Range part = piece(samples, kPiece, i);
    channel.read(part, 0, ElementType::complex64, reinterpret_cast<std::byte*>(values.data()));
    Index begin = part.begin;
    for (Index sample = part.begin; sample < part.end; ++sample) {
      const Complex64 value = values[sample - part.begin];
      if (!std::isunordered(value.re, value.im)) continue;
      counter.recorded({begin, sample});
      begin = sample + 1;
    }
    counter.recorded({begin, part.end});
  }
}

}  // namespace

GapSurvey survey_gaps(const Channel& channel) {
  GapSurvey survey;
  GapCounter counter(survey, channel.bounds().begin);
  Index values = 0;
  channel.for_each_file([&](const std::filesystem::path& path, Range slots) {
    if (++survey.files > kMostIndexesRead) {
      counter.recorded(intersect(slots, channel.bounds()));
      return;
    }
    ++survey.files_with_index_read;
    const std::vector<Segment> segments = channel.segments_in(path);
    if (segments.empty()) return;
    const Index rows = segments.back().row + segments.back().samples.size();
    values = std::min(kHuge, values + capped_product(rows, channel.subchannels()));
    const bool scan = values <= kMostValuesRead;
    survey.files_with_values_read += scan ? 1 : 0;
    for (const Segment& segment : segments) {
      scan ? scan_values(channel, segment.samples, counter) : counter.recorded(segment.samples);
    }
  });
  counter.skip_to(channel.bounds().end);
  return survey;
}

}  // namespace gpuproc::digital_rf
