#pragma once

#include <filesystem>
#include <vector>

#include "io/container.hpp"

namespace gpuproc::digital_rf {

/// Samples that were recorded without a break, and their first row in the file.
struct Segment {
  Range samples;
  Index row = 0;
};

/// The segments of one rf@*.h5 file, in order. Throws InputError unless they lie within `slots`.
[[nodiscard]] std::vector<Segment> read_segments(const std::filesystem::path& path, Range slots);

/// Marks `count` values of a floating type as a gap.
void fill_with_nan(Index count, ElementType type, std::byte* out);

/// One open rf@*.h5 file. Safe to read from several threads at once.
class DataFile {
 public:
  DataFile(const std::filesystem::path& path, Range slots, Index subchannels,
           const ContextPtr& context);

  [[nodiscard]] const Encoding& encoding() const { return data_->encoding(); }

  [[nodiscard]] bool is_compressed() const { return is_compressed_; }
  /// Brings the first chunk into the job's cache.
  void inflate_start() const;

  /// The samples from the first that the index lists to the last.
  [[nodiscard]] Range bounds() const {
    return {segments_.front().samples.begin, segments_.back().samples.end};
  }

  /// Samples that the index leaves out, and fill values, become NaN.
  void read(Range samples, Index subchannel, ElementType type, std::byte* out) const;

  /// The first sample from this one on that the index lists.
  [[nodiscard]] std::optional<Index> next_recorded(Index sample) const;

 private:
  /// The first segment that ends after `sample`.
  [[nodiscard]] std::vector<Segment>::const_iterator segment_from(Index sample) const;
  void read_rows(Range rows, Index subchannel, ElementType type, std::byte* out) const;

  std::vector<Segment> segments_;
  Index subchannels_;
  bool is_compressed_ = false;
  ContainerPtr file_;
  SourcePtr data_;
  std::vector<double> fill_values_;  // Each marks a gap where every stored component has it.
};

}  // namespace gpuproc::digital_rf
