#include "io/polsarpro/writer.hpp"

#include <fcntl.h>

#include <bit>

#include "core/text.hpp"

namespace gpuproc {
namespace {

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

/// The members of a flat JSON object, without its braces and with those in its texts escaped.
std::string with_braces_escaped(const std::string& object) {
  const std::string members = object.substr(1, object.size() - 2);
  return join(split(join(split(members, '{'), "\\u007b"), '}'), "\\u007d");
}

std::string header_text(const Layout& layout, const Dataset& plane) {
  std::string text = fmt::format(
      "ENVI\ndescription = {{Written by gpuproc}}\nsamples = {}\nlines = {}\nbands = 1\n"
      "header offset = 0\nfile type = ENVI Standard\ndata type = 4\ninterleave = bsq\n"
      "byte order = {}\nband names = {{{}}}\nlooks = {:.0f}\n",
      layout.axis("column").size, layout.axis("row").size,
      std::endian::native == std::endian::big ? 1 : 0, plane.name,
      number_in(layout.attributes, "looks").value_or(1));
  for (const char* key : {"channels", "filter"}) {
    std::string value = printable(text_in(layout.attributes, key).value_or(""));
    std::erase_if(value, [](char c) { return c == '{' || c == '}'; });  // They open ENVI lists.
    if (!value.empty()) text += fmt::format("{} = {}\n", key, value);
  }
  // ENVI takes any text between braces, but none that closes them; JSON's own serve as the pair.
  if (const auto options = text_in(layout.attributes, "options")) {
    text += fmt::format("options = {{{}}}\n", with_braces_escaped(*options));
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

std::unique_ptr<Sink> create_polsarpro(const Draft& draft, const Layout& layout) {
  require_room(draft.staged(), layout.bytes());
  return std::make_unique<PolsarproSink>(draft.staged(), layout);
}

}  // namespace gpuproc
