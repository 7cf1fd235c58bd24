#include "io/gdal/tiff_tag.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdint>

#include "io/gdal/raster_names.hpp"
#include "io/posix_file.hpp"

namespace gpuproc {

std::string tiff_text_tag(const std::filesystem::path& path, int tag) {
  if (!is_tiff(path)) return "";
  const PosixFile file(path, O_RDONLY, Fault::input, path);
  const auto bytes_at = [&file](Index offset, Index count) {
    std::string bytes(count, '\0');
    file.read(offset, count, reinterpret_cast<std::byte*>(bytes.data()));
    return bytes;
  };
  const bool is_little_endian = bytes_at(0, 1) == "I";
  const auto number_at = [&](Index offset, Index count) {
    std::string bytes = bytes_at(offset, count);
    if (is_little_endian) std::ranges::reverse(bytes);
    std::uint64_t number = 0;
    for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
    return static_cast<Index>(std::min<std::uint64_t>(number, kHuge));
  };
  // An entry of the directory is its tag, its type, the number of its values, and their offset.
  const bool is_big_tiff = number_at(2, 2) == 43;
  const Index word = is_big_tiff ? 8 : 4;
  const Index directory = number_at(word, word);
  const Index entries = std::min(number_at(directory, is_big_tiff ? 8 : 2), 64 * kKiB);
  for (Index i = 0; i < entries; ++i) {
    const Index entry = directory + (is_big_tiff ? 8 : 2) + i * (4 + 2 * word);
    if (number_at(entry, 2) != tag) continue;
    const Index length = number_at(entry + 4, word);
    if (length <= word || length > std::min(file.size(), 256 * kMiB)) return "";
    return bytes_at(number_at(entry + 4 + word, word), length);
  }
  return "";
}

}  // namespace gpuproc
