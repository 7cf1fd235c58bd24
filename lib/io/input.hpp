#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "io/format.hpp"

namespace gpuproc {

/// An array that an operation needs: found by `name`, unless the user gave `flag` a `location`.
struct Wanted {
  std::string name;
  std::string flag;
  /// "/path", "other.h5:/path", "samples.npy", a name to search for, two of these for I and Q, or
  /// empty. Each may end in a slice, such as [0,:,2:5].
  std::string location;
  ReadOptions options;
};

/// One IN of a job, with any files that options name beside it. Opens each once, when needed.
class Input {
 public:
  Input(Place place, ContextPtr context);
  /// A part of `whole`, such as one of its dates, that holds only `arrays`.
  Input(const Input& whole, ContainerPtr arrays);

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] const std::filesystem::path& path() const { return place_.path; }
  [[nodiscard]] const Format& format() const { return *format_; }
  [[nodiscard]] bool is_directory() const;
  [[nodiscard]] ThreadPool& pool() const;
  [[nodiscard]] const ContextPtr& context() const { return context_; }

  /// The named arrays of IN. Throws InputError if it has none.
  [[nodiscard]] const Container& main() { return file(path()); }
  /// From now on, IN and the files beside it are seen through as_images().
  void show_as_images();

  /// Null if the default name matches nothing. An ambiguous name, or a location that does not
  /// exist, is an InputError that lists the candidates.
  [[nodiscard]] SourcePtr find(const Wanted& wanted);
  [[nodiscard]] SourcePtr require(const Wanted& wanted);
  /// Where a source that was found here is, in full, so that all ways of naming it read alike:
  /// "/group/name" in IN, and "other.h5:/name" elsewhere.
  [[nodiscard]] const std::string& location_of(const SourcePtr& source) const {
    return locations_.at(source);
  }
  /// Each dataset that was found so far, with its file, in order.
  [[nodiscard]] const std::vector<std::pair<const Container*, std::string>>& opened() const {
    return opened_;
  }
  /// A single real number: a dataset called `name`, or else an attribute of the root, or of a
  /// dataset that was found before, or of a group above one.
  [[nodiscard]] std::optional<double> scalar(const std::string& name, const std::string& flag);

  /// Makes a file that is read by other means count among the job's inputs. Thread-safe.
  void note_file(const std::filesystem::path& path);
  /// Counts a table that the job holds whole against its memory.
  void note_table(Index bytes);
  /// Starts reading the sources that were found.
  void prefetch() const;

 private:
  [[nodiscard]] const Container& file(const std::filesystem::path& path);
  /// The format of a file that an option names. If IN is bare samples, a file of no known format is
  /// taken for bare samples too.
  [[nodiscard]] const Format& format_beside(const Place& place) const;
  SourcePtr open(const Container& container, const std::string& dataset, ReadOptions options);
  /// Null if `file` has no dataset of that name, with or without a slice at its end.
  SourcePtr open_named(const Container& file, const std::string& name, const Wanted& wanted);

  Place place_;
  const Format* format_;
  ContextPtr context_;
  bool shows_images_ = false;
  std::vector<ContainerPtr> files_;
  std::vector<SourcePtr> sources_;
  std::map<SourcePtr, std::string> locations_;
  std::vector<std::pair<const Container*, std::string>> opened_;
};

/// The paths of its arrays of numbers. Axes never count, and scalars only where there is nothing
/// else.
[[nodiscard]] std::vector<std::string> numeric_arrays(const Container& file);

/// The datasets of `file`, for a message: "/a (3, 4), /b (2)". Long lists are cut.
[[nodiscard]] std::string list_datasets(const Container& file);

}  // namespace gpuproc
