#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <list>
#include <mutex>

#include "io/digital_rf/clock.hpp"
#include "io/digital_rf/data_file.hpp"

namespace gpuproc::digital_rf {

/// The file that makes `folder` a channel, if it has one.
[[nodiscard]] std::optional<std::filesystem::path> properties_file(
    const std::filesystem::path& folder);

/// One channel's folder of files. Samples count from 1970. Its memory grows with the number of
/// folders and gaps, not of files, and it keeps only a few files open. A file that is deleted
/// before it is opened, as in a ring buffer, is a gap. Safe for several threads.
class Channel {
 public:
  /// Lists the files, and opens the first and the last. Throws InputError.
  Channel(std::filesystem::path path, const ContextPtr& job);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] Index subchannels() const { return subchannels_; }
  [[nodiscard]] const Encoding& encoding() const { return encoding_; }
  /// The samples from the first row of the first file to the last row of the last, fill values
  /// included.
  [[nodiscard]] Range bounds() const { return bounds_; }

  /// Any samples at all: those that were not recorded are NaN.
  void read(Range samples, Index subchannel, ElementType type, std::byte* out) const;

  /// The first sample from this one on that may have been recorded; kLastSample after the last.
  /// It opens only files that have room for this sample.
  [[nodiscard]] Index next_recorded(Index sample) const;

  /// Calls visit(path, the samples of its span of time) for each file, in order of time.
  void for_each_file(const std::function<void(const std::filesystem::path&, Range)>& visit) const;
  /// What one of those files holds; nothing if it has been deleted.
  [[nodiscard]] std::vector<Segment> segments_in(const std::filesystem::path& listed) const;

 private:
  /// Consecutive files of one folder. File n starts at n times the cadence.
  struct Run {
    Range files;
    std::string folder;
  };
  struct CachedFile {
    Index number = 0;
    std::atomic<bool> is_claimed = false;  ///< A thread has begun to inflate it.
    std::atomic<bool> is_inflated = false;
    std::mutex opening;
    std::optional<DataFile> file;
  };

  void read_properties();
  void list_folder(const std::filesystem::path& folder);
  void find_bounds();
  [[nodiscard]] Range slots_of(Index file) const;
  /// The samples that it may hold: its slots, and `slack_` more at each end.
  [[nodiscard]] Range room_of(Index file) const;
  [[nodiscard]] std::filesystem::path path_of(const Run& run, Index file) const;
  /// The first run that ends after `file`.
  [[nodiscard]] std::vector<Run>::const_iterator run_from(Index file) const;
  /// The first file from this one on that was listed; none after the last.
  [[nodiscard]] std::optional<Index> listed_from(Index file) const;
  /// The first listed file that may hold this sample or a later one.
  [[nodiscard]] std::optional<Index> first_file_for(Index sample) const;
  /// Calls use(path) for a listed file. False if that fails because the file has been deleted.
  bool use_unless_deleted(Index file,
                          const std::function<void(const std::filesystem::path&)>& use) const;
  /// Null if it has been deleted.
  [[nodiscard]] std::shared_ptr<const DataFile> open(Index file) const;
  [[nodiscard]] std::shared_ptr<CachedFile> cached(Index file) const;
  void load(CachedFile& entry, const std::filesystem::path& path) const;
  /// A compressed file is often one chunk. So a thread that would wait while another inflates
  /// `wanted` inflates one of the next files instead.
  void inflate_or_read_ahead(Index wanted) const;
  /// The first thread to reach a file opens the next one, so that the others need not wait there.
  void open_next(Index file) const;

  std::filesystem::path path_;
  ContextPtr context_;  // Not the job's own, which may hold this channel.
  ThreadPool& pool_;
  Clock clock_;
  Index cadence_ = 1;  // Milliseconds a file.
  Index slack_ = 0;
  Index subchannels_ = 1;
  Encoding encoding_;
  Range bounds_;
  std::vector<Run> runs_;
  mutable std::atomic<bool> lost_a_file_ = false;
  mutable std::atomic<Index> opened_ahead_ = -1;
  bool is_compressed_ = false;
  mutable std::mutex cache_mutex_;
  mutable std::list<std::shared_ptr<CachedFile>> cache_;  // The latest first.
};

}  // namespace gpuproc::digital_rf
