#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "core/index.hpp"

namespace gpuproc {

/// Counts the unwritten data that a job reads, and refuses past 1 GiB: a file of a few kilobytes
/// can declare terabytes of it. Thread-safe.
class Holes {
 public:
  explicit Holes(bool unlimited) : unlimited_(unlimited) {}

  /// Says, before it is opened, that a dataset's holes are by design: they mean no data, and count
  /// against no limit.
  void expect_in(const std::string& dataset);
  [[nodiscard]] bool are_expected_in(const std::string& dataset);

  /// Makes a dataset known. True the first time.
  bool add(const std::string& dataset, Index total_bytes, Index unwritten_bytes);

  /// Throws InputError if reading this share of the dataset is bound to pass the limit.
  void will_read(const std::string& dataset, double share);

  /// Throws InputError once the limit is passed. `bytes` were read of `hole`, which has
  /// `hole_bytes`; a hole that is read twice counts once.
  void did_read(const std::string& dataset, Index hole, Index hole_bytes, Index bytes);

 private:
  struct Tally {
    Index total = 0;
    Index unwritten = 0;
    Index counted = 0;
    Index touched = 0;
    Index delivered = 0;
    std::map<Index, Index> seen;  // Runs of hole numbers: begin to end.
  };
  void count(const std::string& dataset, Tally& tally, Index bytes);

  bool unlimited_;
  std::mutex mutex_;
  std::map<std::string, Tally> datasets_;
  std::set<std::string> expected_;
  Index counted_ = 0;
};

}  // namespace gpuproc
