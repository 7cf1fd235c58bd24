#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/attributes.hpp"
#include "core/json.hpp"
#include "core/thread_pool.hpp"
#include "io/container.hpp"
#include "io/publish/folder_listing.hpp"

/// The names of part files, and finding them. part_file.hpp says what is in one.
namespace gpuproc {

/// A reader of the virtual output holds every part open, and descriptors are few.
constexpr Index kMostParts = 4096;

/// The root attribute of a part from --parts. Unlike a shard, its job alone has any use for it.
constexpr const char* kPartOfWholeJob = "part_of_whole_job";

/// The part files of one job: `<output>.<hash>.<K>-of-<count>.h5`.
struct PartSet {
  std::filesystem::path output;
  std::string hash;
  Index count = 1;

  [[nodiscard]] std::filesystem::path path(Index part) const;
  /// The part's share of a computation's rows; empty where there are more parts than rows.
  [[nodiscard]] Range rows(Index part, Index total) const { return share({0, total}, count, part); }
  /// The root attributes by which a part, and an output over the parts, name this set.
  [[nodiscard]] Attributes marks() const;

  friend bool operator==(const PartSet&, const PartSet&) = default;
};

/// The set that `marks`, the root attributes of `file`, name. It lies beside `file`.
[[nodiscard]] std::optional<PartSet> marked_set(const std::filesystem::path& file,
                                                const Attributes& marks);

/// The set that `output` is virtual over; nothing if it is no such output, or cannot be read.
[[nodiscard]] std::optional<PartSet> parts_behind(const std::filesystem::path& output,
                                                  ThreadPool& pool);

struct FoundParts {
  PartSet set;
  std::vector<Index> parts;  ///< Ascending.

  /// When the last of them was written.
  [[nodiscard]] std::filesystem::file_time_type newest() const;
  /// False if any is a shard, or cannot be read.
  [[nodiscard]] bool are_from_a_whole_job(ThreadPool& pool) const;
};

/// Every job's parts that are named after `output`, judged by their names alone.
[[nodiscard]] std::vector<FoundParts> find_parts(const std::filesystem::path& output,
                                                 const FolderListing& listing);

/// Why the part cannot be used: it is missing, damaged or foreign. Nothing if it is sound.
[[nodiscard]] std::optional<std::string> fault_of(const PartSet& set, Index part, ThreadPool& pool);
/// The faults of all the parts that have one. Each text names its file.
[[nodiscard]] std::vector<std::string> faults_of(const PartSet& set, ThreadPool& pool);

/// For `info`: which part `file` is, or whether the parts behind it are complete. Otherwise empty.
[[nodiscard]] Json::Object describe_parts(const Container& file, ThreadPool& pool);

}  // namespace gpuproc
