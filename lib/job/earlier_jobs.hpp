#pragma once

#include "job/route.hpp"

namespace gpuproc {

/// What earlier jobs for the same OUT have left in its folder.
class EarlierJobs {
 public:
  /// Unless this is a dry run, first completes or takes back what a killed run was doing.
  EarlierJobs(const Request& request, ThreadPool& pool);

  /// The last run was killed when only the removal of obsolete parts was left to do.
  [[nodiscard]] bool last_had_published() const {
    return last_ == LastRun::killed_after_publishing;
  }
  /// Empty for a shard: thousands of them should not each list the folder.
  [[nodiscard]] const std::vector<FoundParts>& parts() const { return parts_; }

  /// Removes the hidden files of parts that were being written when their run was killed.
  void remove_unfinished_parts(const Route& route) const;
  /// The parts that are of no more use once `route` has made OUT. Warns of those that stay.
  [[nodiscard]] std::vector<PartSet> made_obsolete_by(const Route& route) const;
  /// Gives the warning for a merge that is skipped.
  void warn_of_unmerged_parts() const;

 private:
  const Request& request_;
  ThreadPool& pool_;
  LastRun last_ = LastRun::ended;
  std::shared_ptr<const FolderListing> listing_;
  std::vector<FoundParts> parts_;
};

/// For a job that --skip-existing leaves out: warns if OUT is not what it would have written.
/// It opens the inputs, since some options take their defaults from them.
void warn_if_from_another_job(const Request& request, const Format& format, Task& task,
                              Inputs& inputs);

}  // namespace gpuproc
