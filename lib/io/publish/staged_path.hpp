#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "core/log.hpp"
#include "io/posix_file.hpp"

namespace gpuproc {

class FolderListing;
struct Format;

struct PublishOptions {
  bool overwrite = false;
  bool sync = true;
  /// Set if the output is a directory. One that holds files which gpuproc did not write is never
  /// replaced.
  const Format* directory = nullptr;
  /// For a part: its output, by which the hidden files of a killed run can then be found.
  std::filesystem::path part_of;
};

/// What became of the last run for some target.
enum class LastRun { ended, killed, killed_after_publishing };

/// An output on its way: written under a hidden name beside its target, and renamed when complete.
/// The target is therefore always absent, the old one, or whole. A lock file keeps two runs from
/// one target, and tells the next run what a killed one left behind.
class StagedPath {
 public:
  /// Throws OutputError if the target may not or cannot be written.
  StagedPath(const std::filesystem::path& target, PublishOptions options);
  StagedPath(const StagedPath&) = delete;
  StagedPath& operator=(const StagedPath&) = delete;
  /// Removes whatever was not published.
  ~StagedPath();

  [[nodiscard]] const std::filesystem::path& target() const { return target_; }
  /// A file that the caller is to create, or an empty directory.
  [[nodiscard]] const std::filesystem::path& temporary() const { return temporary_; }

  /// Makes a directory for a writer's working files, which is cleared up with the temporary. Hold
  /// delay_abandoning(). Throws OutputError.
  [[nodiscard]] std::filesystem::path make_scratch() const;

  [[nodiscard]] bool will_sync() const { return options_.sync; }

  /// Then removes the target's `obsolete` parts; if this run is killed first, the next one does.
  void publish(const std::vector<std::filesystem::path>& obsolete = {});

  /// The checks of the constructor that touch nothing, for a dry run.
  static void check_target(const std::filesystem::path& name, const PublishOptions& options);

  /// Removes what a killed run left beside the target `name`, as the constructor does.
  static LastRun remove_leftovers(const std::filesystem::path& name,
                                  const std::filesystem::path& part_of = {});
  /// Removes what killed runs left for any part of `output`, whatever job it was for.
  static void remove_leftovers_of_parts(const std::filesystem::path& output,
                                        const FolderListing& listing);

  /// Hold this while creating temporary(), or the file could appear just after abandon_all().
  [[nodiscard]] static std::unique_lock<std::mutex> delay_abandoning();

  /// For a signal: removes every unpublished output and blocks further publishing for good.
  static void abandon_all() noexcept;
  /// Removes those of one job, which was asked to stop but cannot yet. It is known by its listener.
  static void abandon_job(const log::Listener* job) noexcept;

 private:
  [[noreturn]] void fail() const;
  void remove_files() const noexcept;

  std::filesystem::path target_;
  PublishOptions options_;
  std::filesystem::path lock_path_;
  std::filesystem::path temporary_;
  std::unique_ptr<PosixFile> lock_;
  const log::Listener* job_ = log::listener();
  mutable bool unlocked_ = false;  // The lock's name may by now be another run's.
  std::string journal_;            // It is kept from the rename until the obsolete parts are gone.
};

}  // namespace gpuproc
