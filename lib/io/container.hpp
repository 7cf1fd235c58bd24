#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/attributes.hpp"
#include "core/source.hpp"
#include "core/thread_pool.hpp"
#include "io/place.hpp"

namespace gpuproc {

/// What is known of a dataset without reading it.
struct DatasetInfo {
  std::string path;  ///< Absolute: "/group/name".
  Shape shape;
  std::string type;
  std::optional<Encoding> encoding;  ///< Unset if it does not hold numbers that we can read.
  std::vector<std::string> filters;
  bool is_axis = false;          ///< A dimension scale.
  bool is_matlab_array = false;  ///< MATLAB or Octave wrote it.
  std::string problem;           ///< Why it cannot even be described, if that is so.
  std::string identity;          ///< All links to one dataset have the same identity.
};

struct InputOptions {
  bool transpose = false;
  bool allow_sparse = false;
  /// If set, IN is bare samples of this SigMF type, such as "ci16_le".
  std::optional<std::string> raw_type;
  std::optional<Index> raw_offset;  ///< The bytes before them.
  std::optional<Index> raw_channels;
  /// Arrays in memory that options can name beside IN, as they would those of another file.
  Place beside;
};

struct ReadOptions {
  bool complex_pairs = false;  ///< A real array's last dimension of 2 holds I and Q.
  bool partly = false;  ///< The caller may not read all of it, and calls Source::will_read itself.
  /// The axis along which the caller advances, such as y of (time, y, x). It only plans the cache.
  std::size_t advancing_axis = 0;
};

/// A file of named arrays. Safe to use from several threads; its sources keep it open.
class Container {
 public:
  Container() = default;
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  virtual ~Container() = default;

  [[nodiscard]] virtual const std::filesystem::path& path() const = 0;
  /// Every dataset, sorted by path.
  [[nodiscard]] virtual const std::vector<DatasetInfo>& entries() const = 0;
  /// The dataset at exactly this path, which may lead through links.
  [[nodiscard]] virtual std::optional<DatasetInfo> entry(const std::string& dataset) const {
    const auto found = std::ranges::find(entries(), dataset, &DatasetInfo::path);
    return found == entries().end() ? std::nullopt : std::optional(*found);
  }
  [[nodiscard]] virtual SourcePtr open(const std::string& dataset, ReadOptions options) const = 0;
  /// The single numbers and texts attached to a dataset, a group or "/".
  [[nodiscard]] virtual Attributes attributes(const std::string& object) const = 0;
  /// The dataset that holds each dimension's coordinates, or "", as far as the file says.
  [[nodiscard]] virtual std::vector<std::string> axes_of(const std::string& /*dataset*/) const {
    return {};
  }
  /// The values of a dataset that is one text or a short list of them; none for any other.
  [[nodiscard]] virtual std::vector<std::string> texts(const std::string& /*dataset*/) const {
    return {};
  }
  /// Throws InputError if a file that was read from has changed since it was opened.
  virtual void verify_unchanged() const {}
};

using ContainerPtr = std::shared_ptr<const Container>;

struct ReadContext;
using ContextPtr = std::shared_ptr<ReadContext>;

/// True if the file has HDF5's signature, at its start or behind a user block.
[[nodiscard]] bool is_hdf5(const std::filesystem::path& path);

/// Throws InputError. Sources read and convert on `pool`.
[[nodiscard]] ContainerPtr open_hdf5(const std::filesystem::path& path, ThreadPool& pool);
/// Opens the file as one of the files of a job, which share a cache and limits.
[[nodiscard]] ContainerPtr open_hdf5(const std::filesystem::path& path, const ContextPtr& context);

/// For a file that a job can do without, such as an earlier output: false if listing it would crash
/// or hang the library. A file without checksums on its metadata is tried in Host::program.
[[nodiscard]] bool is_safe_to_open_hdf5(const std::filesystem::path& path);

/// What Host::program does if it is given this word: it reads all metadata of each file that stdin
/// names, and then writes a byte to stdout.
constexpr const char* kTryFilesWord = "--try-hdf5-files";
void try_hdf5_files();

/// True if this thread is calling the HDF5 library. Safe in a signal handler.
[[nodiscard]] bool is_inside_hdf5() noexcept;
/// The file that was opened last, for the message once such a thread has crashed.
[[nodiscard]] const std::string& last_opened_hdf5();

}  // namespace gpuproc
