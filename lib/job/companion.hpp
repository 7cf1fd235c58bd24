#pragma once

#include "job/request.hpp"

namespace gpuproc {

/// A file that is made from a finished output: its table or its picture.
class Companion {
 public:
  enum class Kind { table, picture };

  /// Claims the name, unless this is a dry run. Throws Error if it could not be made.
  Companion(Kind kind, const std::filesystem::path& path, const JobOptions& options);

  /// Without an `operation`, the output itself says which made it.
  void make(const Container& output, const Operation* operation, ThreadPool& pool);
  /// Does nothing unless it was made.
  void publish();

 private:
  Kind kind_;
  /// --skip-existing found it there without its output. It is never replaced, and must turn out
  /// to be what the job would write.
  bool found_ = false;
  bool made_ = false;
  std::optional<StagedPath> staged_;
};

}  // namespace gpuproc
