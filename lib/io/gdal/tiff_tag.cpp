#include "io/gdal/tiff_tag.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "io/gdal/raster_names.hpp"
#include "io/posix_file.hpp"

namespace gpuproc {
namespace {

/// A directory is a count, the entries, and the offset of the next. An entry is its tag, its type,
/// the number of its values, and their offset or, if they fit there, the values.
class Directories {
 public:
  explicit Directories(const PosixFile& file)
      : file_(file),
        is_little_endian_(bytes_at(0, 1) == "I"),
        word_(number_at(2, 2) == 43 ? 8 : 4) {}

  struct Entry {
    Index count;
    Index value;  ///< Where the offset or the values lie.
  };

  [[nodiscard]] Index first() const { return number_at(word_, word_); }
  /// 0 after the last.
  [[nodiscard]] Index next(Index directory) const {
    return number_at(entry_at(directory, entries_in(directory)), word_);
  }

  [[nodiscard]] std::optional<Entry> find(Index directory, int tag) const {
    for (Index i = 0, count = entries_in(directory); i < count; ++i) {
      const Index entry = entry_at(directory, i);
      if (number_at(entry, 2) == tag) return Entry{number_at(entry + 4, word_), entry + 4 + word_};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string text_of(Entry entry) const {
    if (entry.count <= word_ || entry.count > std::min(file_.size(), 256 * kMiB)) return "";
    return bytes_at(number_at(entry.value, word_), entry.count);
  }

 private:
  [[nodiscard]] Index count_bytes() const { return word_ == 8 ? 8 : 2; }
  [[nodiscard]] Index entries_in(Index directory) const {
    return std::min(number_at(directory, count_bytes()), 64 * kKiB);
  }
  [[nodiscard]] Index entry_at(Index directory, Index i) const {
    return directory + count_bytes() + i * (4 + 2 * word_);
  }

  [[nodiscard]] std::string bytes_at(Index offset, Index count) const {
    std::string bytes(count, '\0');
    file_.read(offset, count, reinterpret_cast<std::byte*>(bytes.data()));
    return bytes;
  }

  [[nodiscard]] Index number_at(Index offset, Index count) const {
    std::string bytes = bytes_at(offset, count);
    if (is_little_endian_) std::ranges::reverse(bytes);
    std::uint64_t number = 0;
    for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
    return static_cast<Index>(std::min<std::uint64_t>(number, kHuge));
  }

  const PosixFile& file_;
  bool is_little_endian_;
  Index word_;  // 8 bytes in a BigTIFF.
};

}  // namespace

std::string tiff_text_tag(const std::filesystem::path& path, int tag) {
  if (!is_tiff(path)) return "";
  const PosixFile file(path, O_RDONLY, Fault::input, path);
  const Directories directories(file);
  const auto entry = directories.find(directories.first(), tag);
  return entry ? directories.text_of(*entry) : "";
}

void clear_alpha_tags(const std::filesystem::path& path) {
  constexpr int kExtraSamples = 338;
  constexpr std::byte kUnspecified[2] = {};
  PosixFile file(path, O_RDWR, Fault::output, path);
  const Directories directories(file);
  for (Index at = directories.first(); at != 0; at = directories.next(at)) {
    const auto entry = directories.find(at, kExtraSamples);
    if (entry && entry->count == 1) file.write(entry->value, sizeof kUnspecified, kUnspecified);
  }
  file.close();
}

}  // namespace gpuproc
