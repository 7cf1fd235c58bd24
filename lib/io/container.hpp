#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/attributes.hpp"
#include "core/source.hpp"
#include "core/thread_pool.hpp"

namespace gpuproc {

/// What is known of a dataset without reading it.
struct Entry {
  std::string path;  ///< Absolute: "/group/name".
  Shape shape;
  std::string type;
  std::optional<Encoding> encoding;  ///< Unset if it does not hold numbers that we can read.
  std::vector<std::string> filters;
  bool is_axis = false;  ///< A dimension scale.
};

struct ReadOptions {
  bool complex_pairs = false;  ///< A real array's last dimension of 2 holds I and Q.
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
  [[nodiscard]] virtual const std::vector<Entry>& entries() const = 0;
  [[nodiscard]] virtual SourcePtr open(const std::string& dataset, ReadOptions options) const = 0;
  /// The single numbers and texts attached to a dataset, a group or "/".
  [[nodiscard]] virtual Attributes attributes(const std::string& object) const = 0;
  /// Throws InputError if a file that was read from has changed since it was opened.
  virtual void verify_unchanged() const = 0;
};

using ContainerPtr = std::shared_ptr<const Container>;

/// Throws InputError. Sources read and convert on `pool`.
[[nodiscard]] ContainerPtr open_hdf5(const std::filesystem::path& path, ThreadPool& pool);

}  // namespace gpuproc
