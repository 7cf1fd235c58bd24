#include "ops/polsar/inputs/scene_parts.hpp"

#include "core/log.hpp"
#include "core/text.hpp"

namespace gpuproc::polsar {
namespace {

using HasPlane = std::function<bool(const std::string&)>;

/// The last column of which any plane is there, so that a missing plane is reported rather than
/// taken for a smaller matrix. 0 without the first plane.
int order_of_planes(const HasPlane& has_plane, char letter) {
  const auto has = [&](int row, int column, const char* part) {
    return has_plane(fmt::format("{}{}{}{}", letter, row, column, part));
  };
  if (!has(1, 1, "")) return 0;
  for (int column = 6; column > 1; --column) {
    for (int row = 1; row <= column; ++row) {
      if (has(row, column, "") || has(row, column, "_real")) return column;
    }
  }
  return 1;
}

bool has_cross_terms(const HasPlane& has) {
  for (const char* element : {"C12", "C13", "C14", "C23", "C24", "C34"}) {
    for (const char* part : {"", "_real", "_imag"}) {
      if (has(std::string(element) + part)) return true;
    }
  }
  return false;
}

/// A raster's only band may be named by its file.
std::string band_of_file(const Container& file, const std::string& location) {
  const std::string name = std::filesystem::path(location).filename();
  for (const DatasetInfo& entry : file.entries()) {
    if (text_in(file.attributes(entry.path), "file") == name) return entry.path;
  }
  return location;
}

}  // namespace

const DatasetInfo* entry_at(const Container& file, const std::string& path) {
  for (const DatasetInfo& entry : file.entries()) {
    if (entry.path == path) return &entry;
  }
  return nullptr;
}

Polarisation find_channel(Input& input, const std::string& name, const std::string& location) {
  const std::string flag = "--" + lower_case(name);
  const bool in_rasters = &input.format() == &formats::kRasters;
  const std::string path = in_rasters ? band_of_file(input.main(), location) : location;
  if (parse_plane_name(path.substr(path.rfind('/') + 1)).kind == PlaneName::Kind::term) {
    throw UsageError(About{lower_case(name)},
                     "{} {}: a covariance term is part of a matrix, not an amplitude or a lone "
                     "intensity; leave the channel flags "
                     "out, and the terms are read as a matrix",
                     flag, location);
  }
  const SourcePtr source = input.find({name, flag, path, {.complex_pairs = true, .partly = true}});
  if (!source) return {name};
  Polarisation channel{.name = name, .source = source, .location = input.location_of(source)};
  if (!source->encoding().is_complex()) {
    const auto& [file, dataset] = input.opened().back();
    channel.declared_scale = declared_scale(dataset, file->attributes(dataset), file->path());
  }
  return channel;
}

std::string location_of(const SceneChoice& choice, const std::string& channel) {
  const auto named = choice.locations.find(channel);
  return named == choice.locations.end() ? "" : named->second;
}

std::optional<MatrixKind> kind_of_planes(const Container& file) {
  return kind_of_planes(file.path(), [&file](const std::string& plane) {
    return entry_at(file, "/" + plane) != nullptr;
  });
}

std::optional<MatrixKind> kind_of_planes(const std::string& place, const HasPlane& has) {
  const int t = order_of_planes(has, 'T');
  const int c = order_of_planes(has, 'C');
  if (t == 3) return MatrixKind::t3;
  if (c >= 1 && c <= 4 && !has_cross_terms(has)) return diagonal_kind(c);
  for (const MatrixKind kind : {MatrixKind::c2, MatrixKind::c3, MatrixKind::c4}) {
    if (c == order_of(kind)) return kind;
  }
  if (t == 0 && c == 0) return std::nullopt;
  throw InputError("{} holds the planes of {}{}, but gpuproc reads C2, C3, T3 and C4{}", place,
                   t > 0 ? 'T' : 'C', t > 0 ? t : c,
                   t == 2 || t == 4 ? fmt::format("; convert it to C{}", t) : "");
}

void take_scale(Scene& scene, const SourcePtr& image, const Container& file,
                const std::string& path) {
  if (const auto scale = declared_scale(path, file.attributes(path), file.path())) {
    scene.declared_scales[image] = *scale;
  }
}

void take_history(Scene& scene, const Attributes& recorded) {
  StoredMatrices& matrices = scene.matrices.value();
  const std::optional<double> as_text = parse_real(text_in(recorded, "looks").value_or(""));
  const double looks = as_text ? *as_text : number_in(recorded, "looks").value_or(1);
  matrices.looks = looks >= 1 && looks < 1e15 ? looks : 1;
  matrices.records_looks = recorded.contains("looks");
  matrices.filter = text_in(recorded, "filter").value_or("");
  matrices.channels = text_in(recorded, "channels").value_or(matrices.channels);
  scene.is_bistatic =
      matrices.kind == MatrixKind::c4 && text_in(recorded, "polar_case") == "bistatic";
}

SceneAxis axis_at(Input& input, const std::string& path, Index size) {
  const DatasetInfo* entry = entry_at(input.main(), path);
  if (entry == nullptr || !entry->encoding || entry->encoding->is_complex()) return {};
  if (entry->shape != Shape{size}) {
    log::warning("{}:{} has the shape {}, not ({},), so pixels are numbered instead",
                 input.path().string(), path, gpuproc::to_string(entry->shape), size);
    return {};
  }
  const Attributes attributes = input.main().attributes(path);
  const std::string label = text_in(attributes, "NAME").value_or("");
  if (label.starts_with("This is a netCDF dimension")) return {};  // It has no coordinates.
  SceneAxis axis{input.require({path, "", path}),
                 {{"long_name", path.substr(path.rfind('/') + 1)}}};
  for (const char* key : {"units", "long_name"}) {
    if (const auto text = text_in(attributes, key)) axis.attributes[key] = *text;
  }
  return axis;
}

}  // namespace gpuproc::polsar
