#include "io/polsarpro/writer.hpp"

#include <fcntl.h>

#include <bit>
#include <cmath>
#include <map>
#include <span>

#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/polsarpro/directory.hpp"

namespace gpuproc {
namespace {

std::string config_text(const Layout& layout) {
  const std::string matrix = text_in(layout.attributes, "matrix").value_or("");
  const std::string channels = text_in(layout.attributes, "channels").value_or("");
  const std::string type = matrix.starts_with("C2") ? dual_polar_type(channels) : "full";
  return fmt::format("Nrow\n{1}\n{0}\nNcol\n{2}\n{0}\nPolarCase\n{3}\n{0}\nPolarType\n{4}\n",
                     "---------", layout.axis("row").size, layout.axis("column").size,
                     matrix == "C4" ? "bistatic" : "monostatic", type);
}

/// The members of a flat JSON object, without its braces and with those in its texts escaped.
std::string with_braces_escaped(const std::string& object) {
  const std::string members = object.substr(1, object.size() - 2);
  return join(split(join(split(members, '{'), "\\u007b"), '}'), "\\u007d");
}

std::string header_text(const Layout& layout, const std::string& plane) {
  std::string text = fmt::format(
      "ENVI\ndescription = {{Written by gpuproc}}\nsamples = {}\nlines = {}\nbands = 1\n"
      "header offset = 0\nfile type = ENVI Standard\ndata type = 4\ninterleave = bsq\n"
      "byte order = {}\nband names = {{{}}}\nlooks = {}\n",
      layout.axis("column").size, layout.axis("row").size,
      std::endian::native == std::endian::big ? 1 : 0, plane,
      number_in(layout.attributes, "looks").value_or(1));
  for (const char* key : {"channels", "filter", "polar_case"}) {
    std::string value = printable(text_in(layout.attributes, key).value_or(""));
    std::erase_if(value, [](char c) { return c == '{' || c == '}'; });  // They open ENVI lists.
    if (!value.empty()) text += fmt::format("{} = {}\n", key, value);
  }
  // ENVI takes any text between braces, but none that closes them; JSON's own serve as the pair.
  const Json::Object job{{"command", text_in(layout.attributes, "command").value_or("")},
                         {"input", text_in(layout.attributes, "input").value_or("")}};
  text += fmt::format("job = {{{}}}\n", with_braces_escaped(Json(job).text()));
  if (const auto options = text_in(layout.attributes, "options")) {
    text += fmt::format("options = {{{}}}\n", with_braces_escaped(*options));
  }
  return text;
}

constexpr Index kValueBytes = sizeof(float);

bool holds_matrices(const Layout& layout) {
  return layout.datasets.front().name == "C11" || layout.datasets.front().name == "T11";
}

class PolsarproSink final : public Sink {
 public:
  PolsarproSink(const StagedPath& staged, const Layout& layout)
      : columns_(layout.axis("column").size) {
    const auto create = [&staged](const std::string& name) {
      const auto delay = StagedPath::delay_abandoning();
      return std::make_unique<PosixFile>(staged.temporary() / name, O_RDWR | O_CREAT | O_EXCL,
                                         Fault::output, (staged.target() / name).string());
    };
    const auto write_text = [&create](const std::string& name, const std::string& text) {
      const std::unique_ptr<PosixFile> file = create(name);
      file->write(0, length_of(text), reinterpret_cast<const std::byte*>(text.data()));
      file->close();
    };
    const std::optional<Georeference> georeference = Georeference::in(layout.attributes);
    const std::string map_fields =
        georeference ? envi_map_fields(*georeference, {layout.axis("row").size, columns_}) : "";
    const auto create_plane = [&](const std::string& name, const Attributes& attributes = {}) {
      const char* scale = attributes.contains("power_scale") ? "power scale = dB\n" : "";
      write_text(name + ".bin.hdr", header_text(layout, name) + map_fields + scale);
      std::unique_ptr<PosixFile> plane = create(name + ".bin");
      plane->reserve(0, layout.rows * columns_ * kValueBytes);
      return plane;
    };
    write_text("config.txt", config_text(layout));
    for (const Dataset& plane : layout.datasets)
      planes_.push_back(create_plane(plane.name, plane.attributes));
    if (holds_matrices(layout)) mask_ = create_plane(kPolsarproMask);
  }

  void write(const Block& block, const std::byte* data) override {
    if (block.columns.size() != columns_) throw InternalError("a plane is written in whole rows");
    const Index offset = block.entries.begin * columns_ * kValueBytes;
    const std::span values(reinterpret_cast<const float*>(data), block.elements());
    const PosixFile& plane = *planes_.at(block.dataset);
    if (!mask_) return write_values(plane, offset, values);

    Rows& rows = unfinished_[{block.entries.begin, block.entries.end}];
    rows.seen.resize(values.size());
    values_.resize(values.size());
    note_and_clean(values, rows.seen.data(), values_.data());
    write_values(plane, offset, values_);
    if (++rows.planes < length_of(planes_)) return;
    finish(offset, rows.seen);
    unfinished_.erase({block.entries.begin, block.entries.end});
  }

  void close() override {
    if (!unfinished_.empty()) throw InternalError("the planes were not written in the same rows");
    for (const std::unique_ptr<PosixFile>& plane : planes_) plane->close();
    if (mask_) mask_->close();
  }

 private:
  /// The bits for what a pixel's planes have held so far.
  static constexpr std::uint8_t kNumber = 1;  // Other than zero.
  static constexpr std::uint8_t kNotFinite = 2;

  /// Rows of which some planes are still to come.
  struct Rows {
    std::vector<std::uint8_t> seen;
    Index planes = 0;
  };

  static void write_values(const PosixFile& file, Index offset, std::span<const float> values) {
    file.write(offset, length_of(values) * kValueBytes, std::as_bytes(values).data());
  }

  static void note_and_clean(std::span<const float> values, std::uint8_t* __restrict seen,
                             float* __restrict clean) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool finite = std::isfinite(values[i]);
      clean[i] = finite ? values[i] : 0;
      seen[i] |= (finite ? 0 : kNotFinite) | (clean[i] != 0 ? kNumber : 0);
    }
  }

  void finish(Index offset, const std::vector<std::uint8_t>& seen) {
    std::ranges::transform(seen, values_.begin(),
                           [](std::uint8_t bits) { return bits == kNumber ? 1.0F : 0.0F; });
    write_values(*mask_, offset, values_);
    // Without averaging, one bad channel spoils only some planes, and the others are written by
    // now.
    if (std::ranges::find(seen, kNumber | kNotFinite) == seen.end()) return;
    for (const std::unique_ptr<PosixFile>& plane : planes_) {
      plane->read(offset, length_of(values_) * kValueBytes,
                  reinterpret_cast<std::byte*>(values_.data()));
      for (std::size_t i = 0; i < seen.size(); ++i) {
        if (seen[i] != kNumber) values_[i] = 0;
      }
      write_values(*plane, offset, values_);
    }
  }

  Index columns_;
  std::vector<std::unique_ptr<PosixFile>> planes_;
  std::unique_ptr<PosixFile> mask_;
  std::map<std::pair<Index, Index>, Rows> unfinished_;
  std::vector<float> values_;
};

}  // namespace

Index least_polsarpro_bytes(const Layout& layout) {
  const Index plane_bytes = layout.bytes() / length_of(layout.datasets);
  return layout.bytes() + (holds_matrices(layout) ? plane_bytes : 0);
}

std::unique_ptr<Sink> create_polsarpro(const Draft& draft, const Layout& layout) {
  require_room(draft.staged(), least_polsarpro_bytes(layout));
  return std::make_unique<PolsarproSink>(draft.staged(), layout);
}

}  // namespace gpuproc
