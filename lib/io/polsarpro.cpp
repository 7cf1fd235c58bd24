#include "io/polsarpro.hpp"

#include <fcntl.h>

#include <bit>

#include "core/text.hpp"
#include "io/output.hpp"
#include "io/raw_source.hpp"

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

std::string config_text(const Layout& layout) {
  const std::string matrix = text_in(layout.attributes, "matrix").value_or("");
  const std::string channels = text_in(layout.attributes, "channels").value_or("");
  const char* type = "full";
  if (matrix == "C2") type = channels.starts_with("VV") ? "pp2" : "pp1";
  if (matrix == "C2" && channels == "HH, VV") type = "pp3";
  return fmt::format("Nrow\n{1}\n{0}\nNcol\n{2}\n{0}\nPolarCase\n{3}\n{0}\nPolarType\n{4}\n",
                     "---------", layout.axis("row").size, layout.axis("column").size,
                     matrix == "C4" ? "bistatic" : "monostatic", type);
}

std::string header_text(const Layout& layout, const Dataset& plane) {
  std::string text = fmt::format(
      "ENVI\ndescription = {{Written by gpuproc}}\nsamples = {}\nlines = {}\nbands = 1\n"
      "header offset = 0\nfile type = ENVI Standard\ndata type = 4\ninterleave = bsq\n"
      "byte order = {}\nband names = {{{}}}\nlooks = {:.0f}\n",
      layout.axis("column").size, layout.axis("row").size, kBigEndian ? 1 : 0, plane.name,
      number_in(layout.attributes, "looks").value_or(1));
  for (const char* key : {"channels", "filter"}) {
    std::string value = printable(text_in(layout.attributes, key).value_or(""));
    std::erase_if(value, [](char c) { return c == '{' || c == '}'; });  // They open ENVI lists.
    if (!value.empty()) text += fmt::format("{} = {}\n", key, value);
  }
  return text;
}

class PolsarproSink final : public Sink {
 public:
  PolsarproSink(const StagedPath& staged, const Layout& layout)
      : columns_(layout.axis("column").size) {
    const auto create = [&staged](const std::string& name) {
      const auto delay = StagedPath::delay_abandoning();
      return std::make_unique<PosixFile>(staged.temporary() / name, O_WRONLY | O_CREAT | O_EXCL,
                                         Fault::output, (staged.target() / name).string());
    };
    const auto write_text = [&create](const std::string& name, const std::string& text) {
      const std::unique_ptr<PosixFile> file = create(name);
      file->write(0, length_of(text), reinterpret_cast<const std::byte*>(text.data()));
      file->close();
    };
    write_text("config.txt", config_text(layout));
    for (const Dataset& plane : layout.datasets) {
      write_text(plane.name + ".bin.hdr", header_text(layout, plane));
      planes_.push_back(create(plane.name + ".bin"));
      planes_.back()->reserve(0, layout.rows * columns_ * kValueBytes);
    }
  }

  void write(const Block& block, const std::byte* data) override {
    const Runs runs({block.entries.end, columns_}, matrix_box(block.entries, block.columns));
    const Index bytes = runs.length() * kValueBytes;
    for (Index run = 0; run < runs.count(); ++run) {
      planes_.at(block.dataset)->write(runs.offset(run) * kValueBytes, bytes, data + run * bytes);
    }
  }

  void close() override {
    for (const std::unique_ptr<PosixFile>& plane : planes_) plane->close();
  }

 private:
  static constexpr Index kValueBytes = sizeof(float);
  Index columns_;
  std::vector<std::unique_ptr<PosixFile>> planes_;
};

}  // namespace

bool PolsarproDirectory::recognises(const fs::path& path) { return is_file(path / "config.txt"); }

PolsarproDirectory::PolsarproDirectory(Inputs& inputs) : inputs_(inputs) {
  const fs::path path = inputs.path() / "config.txt";
  if (!recognises(inputs.path())) {
    throw InputError("{} is a directory without the config.txt that a PolSARpro directory has",
                     inputs.path().string());
  }
  inputs.note_file(path);
  const std::vector<std::string> lines = read_lines(path);
  for (std::size_t i = 1; i < lines.size(); ++i) config_.emplace(lines[i - 1], lines[i]);
  for (const char* key : {"Nrow", "Ncol"}) {
    shape_.push_back(parse_integer(config_[key]).value_or(0));
    if (shape_.back() < 1) {
      throw InputError("{}: {} must be followed by a line with a number, 1 or more", path.string(),
                       key);
    }
  }
}

std::string PolsarproDirectory::polar_type() const {
  const auto found = config_.find("PolarType");
  return found == config_.end() ? "full" : found->second;
}

std::vector<std::string> PolsarproDirectory::planes() const {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(inputs_.path(), unreadable)) {
    if (entry.path().extension() == ".bin") names.push_back(entry.path().stem().string());
  }
  std::sort(names.begin(), names.end());
  return names;
}

bool PolsarproDirectory::has(const std::string& plane) const {
  return is_file(inputs_.path() / (plane + ".bin"));
}

SourcePtr PolsarproDirectory::open(const std::string& plane, ElementType type) const {
  const fs::path path = inputs_.path() / (plane + ".bin");
  if (!has(plane)) throw InputError("{} is missing", path.string());
  inputs_.note_file(path);
  auto file = std::make_shared<const PosixFile>(path, O_RDONLY, Fault::input, path.string());
  Encoding encoding = native_encoding(type);
  const Index expected = capped_product(element_count(shape_), size_of(type));
  if (file->size() != expected) {
    throw InputError("{} has {} bytes, but config.txt gives the shape {}, which as {} is {} bytes",
                     path.string(), file->size(), to_string(shape_), to_string(encoding), expected);
  }
  encoding.swapped = (text_in(header(plane), "byte order") == "1") != kBigEndian;
  return raw_source({path.string(), shape_, encoding}, std::move(file), 0, inputs_.pool());
}

Attributes PolsarproDirectory::header(const std::string& plane) const {
  Attributes fields;
  for (const char* extension : {".bin.hdr", ".hdr"}) {
    const fs::path path = inputs_.path() / (plane + extension);
    if (!is_file(path)) continue;
    for (const std::string& line : read_lines(path)) {
      const std::size_t equals = line.find('=');
      if (equals == std::string::npos) continue;
      fields.emplace(trimmed(line.substr(0, equals)), trimmed(line.substr(equals + 1)));
    }
  }
  return fields;
}

std::unique_ptr<Sink> create_polsarpro(const StagedPath& staged, const Layout& layout) {
  require_room(staged, layout.bytes());
  return std::make_unique<PolsarproSink>(staged, layout);
}

}  // namespace gpuproc
