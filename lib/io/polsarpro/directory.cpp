#include "io/polsarpro/directory.hpp"

#include <fcntl.h>

#include <bit>

#include "core/text.hpp"
#include "io/read/raw_source.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

constexpr bool kBigEndian = std::endian::native == std::endian::big;

bool is_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

std::string trimmed(const std::string& text) {
  constexpr const char* kSpace = " \t\r";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string::npos) return "";
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

/// The lines that are not blank, from the first 64 KiB.
std::vector<std::string> read_lines(const fs::path& path) {
  const PosixFile file(path, O_RDONLY, Fault::input, path.string());
  std::string text(std::min(file.size(), 64 * kKiB), ' ');
  file.read(0, length_of(text), reinterpret_cast<std::byte*>(text.data()));
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = trimmed(line);
  std::erase(lines, "");
  return lines;
}

/// The scattering planes s11 to s22 are complex.
ElementType usual_type_of(const std::string& plane) {
  return plane.size() == 3 && plane.front() == 's' ? ElementType::complex64 : ElementType::float32;
}

}  // namespace

PolsarproDirectory::PolsarproDirectory(fs::path directory, ContextPtr context)
    : path_(std::move(directory)), context_(std::move(context)) {
  const fs::path path = path_ / "config.txt";
  context_->files.add(path);
  const std::vector<std::string> lines = read_lines(path);
  for (std::size_t i = 1; i < lines.size(); ++i) config_.emplace(lines[i - 1], lines[i]);
  for (const char* key : {"Nrow", "Ncol"}) {
    shape_.push_back(parse_integer(config_[key]).value_or(0));
    if (shape_.back() < 1) {
      throw InputError("{}: {} must be followed by a line with a number, 1 or more", path.string(),
                       key);
    }
  }
  for (const std::string& plane : planes()) {
    const Encoding encoding = native_encoding(usual_type_of(plane));
    entries_.push_back({"/" + plane, shape_, to_string(encoding), encoding});
  }
}

std::string PolsarproDirectory::polar_type() const {
  const auto found = config_.find("PolarType");
  return found == config_.end() ? "full" : found->second;
}

std::vector<std::string> PolsarproDirectory::planes() const {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_, unreadable)) {
    if (entry.path().extension() == ".bin") names.push_back(entry.path().stem().string());
  }
  std::sort(names.begin(), names.end());
  return names;
}

bool PolsarproDirectory::has(const std::string& plane) const {
  return is_file(path_ / (plane + ".bin"));
}

SourcePtr PolsarproDirectory::open_plane(const std::string& plane, ElementType type) const {
  const fs::path path = path_ / (plane + ".bin");
  if (!has(plane)) throw InputError("{} is missing", path.string());
  context_->files.add(path);
  auto file = std::make_shared<const PosixFile>(path, O_RDONLY, Fault::input, path.string());
  Encoding encoding = native_encoding(type);
  const Index expected = capped_product(element_count(shape_), size_of(type));
  if (file->size() != expected) {
    throw InputError("{} has {} bytes, but config.txt gives the shape {}, which as {} is {} bytes",
                     path.string(), file->size(), to_string(shape_), to_string(encoding), expected);
  }
  encoding.swapped = (text_in(header(plane), "byte order") == "1") != kBigEndian;
  return raw_source({path.string(), shape_, encoding}, std::move(file), 0, context_->pool);
}

SourcePtr PolsarproDirectory::open(const std::string& dataset, ReadOptions /*options*/) const {
  return open_plane(dataset.substr(1), usual_type_of(dataset.substr(1)));
}

Attributes PolsarproDirectory::header(const std::string& plane) const {
  Attributes fields;
  for (const char* extension : {".bin.hdr", ".hdr"}) {
    const fs::path path = path_ / (plane + extension);
    if (!is_file(path)) continue;
    context_->files.add(path);
    for (const std::string& line : read_lines(path)) {
      const std::size_t equals = line.find('=');
      if (equals == std::string::npos) continue;
      fields.emplace(trimmed(line.substr(0, equals)), trimmed(line.substr(equals + 1)));
    }
  }
  return fields;
}

}  // namespace gpuproc
