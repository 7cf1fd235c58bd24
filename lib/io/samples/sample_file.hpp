#pragma once

#include "io/format.hpp"
#include "io/read/raw_source.hpp"

/// Files that hold one array of samples: SigMF, WAV, NumPy's .npy, and bare I/Q.
namespace gpuproc {

/// The name under which that array appears.
constexpr const char* kSamplesDataset = "/echo";

/// True if its name or its first bytes say that it is such a file.
[[nodiscard]] bool is_sample_file(const std::filesystem::path& path);

/// A SigMF type, such as "cf32_le" or "cu8"; nothing for any other text.
[[nodiscard]] std::optional<Encoding> parse_sample_type(const std::string& text);

/// A stretch of a SigMF recording with one tuning and no jump in time.
struct Capture {
  Index first_sample = 0;
  std::optional<double> frequency;  ///< Hz
  /// The time of the capture's first sample, in nanoseconds since 1970 UTC.
  std::optional<Index> time;
  std::optional<Index> stream_index;  ///< The number of that sample in the receiver's own stream.
};

/// Where a file's samples are, and what it says about them.
struct SampleLayout {
  Encoding encoding;
  Shape shape;  ///< The shape as it is stored.
  std::vector<FileExtent> extents;
  bool column_major = false;
  /// It is a receiver's stream: unsigned types are centred, and a second axis counts channels.
  bool is_recording = false;
  std::optional<double> sample_rate;
  std::vector<Capture> captures;
  Index time_step = 1;  ///< The nanoseconds that the last digit of the captures' times counts.
  /// The file's two real channels are I and Q, unless the user picks one. SigMF's converter stores
  /// a WAV file in that way.
  bool holds_i_and_q = false;
  bool has_three_bytes = false;  ///< Each int32 of `encoding` is stored in 24 bits.

  /// Sets `shape` for the whole samples in `extents`. Throws InputError if there are none.
  void shape_as_recording(const std::filesystem::path& data, Index channels);
};

class SampleFile final : public Container {
 public:
  SampleFile(std::filesystem::path path, SampleLayout layout, ContextPtr context);

  [[nodiscard]] const SampleLayout& layout() const { return layout_; }
  [[nodiscard]] const std::filesystem::path& path() const override { return path_; }
  [[nodiscard]] const std::vector<DatasetInfo>& entries() const override { return entries_; }
  [[nodiscard]] SourcePtr open(const std::string& dataset, ReadOptions options) const override;
  [[nodiscard]] Attributes attributes(const std::string& object) const override;
  void verify_unchanged() const override;

 private:
  std::filesystem::path path_;
  SampleLayout layout_;
  ContextPtr context_;
  std::vector<DatasetInfo> entries_;
};

/// Opens one of a job's files for reading. Throws InputError, also for a pipe or a directory.
[[nodiscard]] std::shared_ptr<const PosixFile> open_for_samples(const std::filesystem::path& path,
                                                                ReadContext& context);

/// What `info` says of any such file.
[[nodiscard]] Json::Object describe_samples(Input& input);

}  // namespace gpuproc
