#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/container.hpp"

namespace gpuproc {

/// One input of a command: found by `name`, unless the user gave `flag` a `location`.
struct Wanted {
  std::string name;
  std::string flag;
  /// "/path", "other.h5:/path", a name to search for, two of these for I and Q, or empty.
  std::string location;
  ReadOptions options;
};

/// The files that one job reads: IN, and any that its flags name. Opens each once, when needed.
class Inputs {
 public:
  Inputs(std::filesystem::path path, ThreadPool& pool, InputOptions options = {});

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] ThreadPool& pool() const;
  /// IN, as an HDF5 file.
  [[nodiscard]] const Container& main() { return file(path_); }
  [[nodiscard]] const Container& file(const std::filesystem::path& path);

  /// Null if the default name matches nothing. An ambiguous name, or a location that does not
  /// exist, is an InputError that lists the candidates.
  [[nodiscard]] SourcePtr find(const Wanted& wanted);
  [[nodiscard]] SourcePtr require(const Wanted& wanted);

  /// A single real number: a dataset called `name`, or else an attribute of the root, or of a
  /// dataset that was found before, or of a group above one.
  [[nodiscard]] std::optional<double> scalar(const std::string& name, const std::string& flag);

  /// Adds a file that is read by other means to includes() and verify_unchanged(). Thread-safe.
  void note_file(const std::filesystem::path& path);

  /// Adds the data files of a Digital RF recording, rf@*.h5 below `folder`, to includes().
  void note_tree(const std::filesystem::path& folder) { trees_.push_back(folder); }
  /// Every file that was read or noted so far, sorted by name.
  [[nodiscard]] std::vector<std::filesystem::path> files() const;

  /// True if `path` is one of the files read so far, under any name, or a directory above one.
  [[nodiscard]] bool includes(const std::filesystem::path& path) const;
  /// Sizes the sources' caches for a job under `max_memory`; returns the bytes they take of it.
  /// `readers` pipelines will read different rows at once.
  [[nodiscard]] Index reserve_caches(std::optional<Index> max_memory, int readers = 1);
  void prefetch() const;
  void verify_unchanged() const;

 private:
  SourcePtr open(const Container& container, const std::string& dataset, ReadOptions options);

  std::filesystem::path path_;
  ContextPtr context_;
  std::vector<ContainerPtr> files_;
  std::vector<SourcePtr> sources_;
  std::vector<std::filesystem::path> trees_;
  std::vector<std::pair<const Container*, std::string>> opened_;
};

/// The datasets of `file`, for a message: "/a (3, 4), /b (2)". Long lists are cut.
[[nodiscard]] std::string list_datasets(const Container& file);

}  // namespace gpuproc
