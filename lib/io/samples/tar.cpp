#include "io/samples/tar.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

constexpr Index kTarBlock = 512;

std::string text_in_tar(const PosixFile& archive, Index offset, Index bytes) {
  std::string text(bytes, '\0');
  archive.read(offset, bytes, reinterpret_cast<std::byte*>(text.data()));
  return text;
}

std::string up_to_nul(const std::string& field) { return field.substr(0, field.find('\0')); }

/// Octal digits, or for 8 GiB and more, bytes after a mark. Negative if it is neither.
Index size_in_header(const std::string& field) {
  Index size = -1;
  if (field[0] == '\x80') {
    size = 0;
    for (const char byte : field.substr(5)) size = size * 256 + static_cast<unsigned char>(byte);
    return size;
  }
  const std::size_t start = std::min(field.find_first_not_of(' '), field.size());
  std::from_chars(field.data() + start, field.data() + field.size(), size, 8);
  return size;
}

/// A pax header's records are lines such as "21 path=x.sigmf-data".
std::optional<std::string> pax_record(const std::string& records, const std::string& key) {
  for (const std::string& line : split(records, '\n')) {
    const std::string record = line.substr(line.find(' ') + 1);
    if (record.starts_with(key + "=")) return record.substr(key.size() + 1);
  }
  return std::nullopt;
}

}  // namespace

std::map<std::string, FileExtent> files_in_tar(const std::shared_ptr<const PosixFile>& archive,
                                               const std::string& name) {
  const Index end = archive->size();
  if (end < kTarBlock || text_in_tar(*archive, 257, 5) != "ustar") {
    throw InputError("{} is no plain tar archive; if it is compressed, unpack it first", name);
  }
  std::map<std::string, FileExtent> files;
  std::string extension;  // The records that an entry of its own gave for the next one.
  for (Index at = 0; at + kTarBlock <= end;) {
    const std::string header = text_in_tar(*archive, at, kTarBlock);
    if (header.find_first_not_of('\0') == std::string::npos) break;
    at += kTarBlock;
    const std::string records = std::exchange(extension, {});
    const Index size = parse_integer(pax_record(records, "size").value_or(""))
                           .value_or(size_in_header(header.substr(124, 12)));
    const char kind = header[156];
    if (size < 0 || size > end - at || ((kind == 'x' || kind == 'L') && size > kMiB))
      throw InputError("{} is truncated or damaged", name);
    if (kind == 'S' || records.find(" GNU.sparse.") != std::string::npos)
      throw InputError("{} holds a sparse file; unpack it with tar xf", name);
    if (kind == 'x') extension = text_in_tar(*archive, at, size);
    if (kind == 'L') extension = " path=" + up_to_nul(text_in_tar(*archive, at, size));
    if (kind == '0' || kind == '\0') {
      const std::string folder = header[262] == '\0' ? up_to_nul(header.substr(345, 155)) : "";
      const std::string path =
          (folder.empty() ? "" : folder + "/") + up_to_nul(header.substr(0, 100));
      files[pax_record(records, "path").value_or(path)] = {archive, at, size};
    }
    at += round_up(size, kTarBlock);
  }
  return files;
}

}  // namespace gpuproc
