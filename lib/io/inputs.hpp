#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/container.hpp"
#include "io/file_set.hpp"

namespace gpuproc {

/// One input of a command: found by `name`, unless the user gave `flag` a `location`.
struct Wanted {
  std::string name;
  std::string flag;
  std::string location;  ///< "/path", "other.h5:/path", a name to search for, or empty.
  ReadOptions options;
};

struct InputOptions {
  bool transpose = false;
  bool allow_sparse = false;
};

/// The files that one job reads: IN, and any that its flags name. Opens each once, when needed.
class Inputs {
 public:
  Inputs(std::filesystem::path path, ThreadPool& pool, InputOptions options = {})
      : path_(std::move(path)), pool_(pool), options_(options) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] ThreadPool& pool() const { return pool_; }
  /// IN, as an HDF5 file.
  [[nodiscard]] const Container& main() { return file(path_); }
  [[nodiscard]] const Container& file(const std::filesystem::path& path);

  /// Null if the default name matches nothing. An ambiguous name, or a location that does not
  /// exist, is an InputError that lists the candidates.
  [[nodiscard]] SourcePtr find(const Wanted& wanted);
  [[nodiscard]] SourcePtr require(const Wanted& wanted);

  /// A single real number: a dataset called `name`, or else a root attribute.
  [[nodiscard]] std::optional<double> scalar(const std::string& name, const std::string& flag);

  /// Adds a file that is read by other means to includes() and verify_unchanged(). Thread-safe.
  void note_file(const std::filesystem::path& path) { noted_.add(path); }

  /// True if `path` is one of the files read so far, under any name, or a directory above one.
  [[nodiscard]] bool includes(const std::filesystem::path& path) const;
  /// Sizes the sources' caches for a job under `max_memory`; returns the bytes they take of it.
  [[nodiscard]] Index reserve_caches(std::optional<Index> max_memory);
  void prefetch() const;
  void verify_unchanged() const;

 private:
  std::filesystem::path path_;
  ThreadPool& pool_;
  InputOptions options_;
  std::vector<ContainerPtr> files_;
  std::vector<SourcePtr> sources_;
  FileSet noted_;
};

/// The datasets of `file`, for a message: "/a (3, 4), /b (2)". Long lists are cut.
[[nodiscard]] std::string list_datasets(const Container& file);

}  // namespace gpuproc
