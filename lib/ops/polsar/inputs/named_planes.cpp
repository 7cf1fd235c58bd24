#include "ops/polsar/inputs/named_planes.hpp"

#include <cmath>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/read/views.hpp"
#include "ops/polsar/inputs/channel_choice.hpp"
#include "ops/polsar/inputs/covariance_terms.hpp"
#include "ops/polsar/inputs/plane_names.hpp"
#include "ops/polsar/inputs/scene_parts.hpp"

namespace gpuproc::polsar {
namespace {

using Kind = PlaneName::Kind;

struct Plane {
  std::string path;
  bool is_complex = false;
  Attributes attributes;
  PlaneName meaning;
};

/// In the order of the bands, where there is one.
std::vector<Plane> images_in(const Container& file) {
  std::vector<Plane> planes;
  for (const DatasetInfo& entry : file.entries()) {
    if (entry.shape.size() != 2 || !entry.encoding || entry.path == "/mask_valid_pixels") continue;
    Plane plane{entry.path, entry.encoding->is_complex(), file.attributes(entry.path),
                parse_plane_name(entry.path.substr(entry.path.rfind('/') + 1))};
    if (const auto name = text_in(plane.attributes, "file");
        name && plane.meaning.kind == Kind::unknown) {
      const PlaneName of_band = std::exchange(plane.meaning, parse_plane_name(*name));
      plane.meaning.in_decibels |= of_band.in_decibels;
      plane.meaning.is_amplitude |= of_band.is_amplitude;
    }
    planes.push_back(std::move(plane));
  }
  std::ranges::stable_sort(planes, {}, [](const Plane& plane) {
    return number_in(plane.attributes, "place").value_or(0);
  });
  return planes;
}

void rename(std::vector<Plane>& planes, const std::vector<std::string>& names, const Input& input) {
  if (names.size() != planes.size()) {
    std::vector<std::string> paths(planes.size());
    std::ranges::transform(planes, paths.begin(), &Plane::path);
    throw UsageError(About{"planes"}, "--planes names {}, but {} has {}: {}. A - leaves one out",
                     names.size(), input.path().string(), planes.size(), join(paths, ", "));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool in_decibels = planes[i].meaning.in_decibels;
    planes[i].meaning = parse_plane_name(names[i]);
    planes[i].meaning.in_decibels = in_decibels;
  }
}

class NamedPlanes {
 public:
  /// Keeps the planes of the most telling kind of name.
  NamedPlanes(Input& input, std::vector<Plane> all, const SceneChoice& choice)
      : input_(input), choice_(choice), place_(input.path()) {
    const auto amplitude = std::ranges::find_if(all, is_amplitude);
    const std::optional<Plane> first_amplitude =
        amplitude == all.end() ? std::nullopt : std::optional(*amplitude);
    std::erase_if(
        all, [](const Plane& p) { return p.meaning.kind == Kind::unknown || is_amplitude(p); });
    if (all.empty() && first_amplitude) {
      throw InputError(
          "{}:{} holds amplitudes, not intensities; to take them so, name each, as in --{} {}",
          place_, first_amplitude->path, lower_case(first_amplitude->meaning.name),
          first_amplitude->path);
    }
    // SNAP often keeps a band in dB beside the linear one, and intensities beside I and Q.
    keep_if_any(all, [](const Plane& p) { return !is_in_decibels(p); });
    keep_if_any(all, [](const Plane& p) { return p.meaning.kind == Kind::element; });
    keep_if_any(all, [](const Plane& p) { return p.meaning.kind == Kind::term; });
    keep_if_any(all,
                [](const Plane& p) { return p.meaning.kind == Kind::channel && has_phase(p); });
    for (const Plane& plane : all) {
      if (const auto [other, is_new] = planes_.emplace(plane.meaning.text(), plane); !is_new) {
        throw InputError(
            "{}: both {} and {} seem to hold {}; give one scene's files, as a.tif,b.tif, or name "
            "its "
            "planes with --planes",
            place_, other->second.path, plane.path, other->first);
      }
    }
  }

  std::optional<Scene> scene() {
    if (planes_.empty()) return std::nullopt;
    const Plane& first = planes_.begin()->second;
    if (first.meaning.kind == Kind::element) {
      scene_.matrices = elements();
    } else if (first.meaning.kind == Kind::channel && has_phase(first)) {
      scene_.channels = channels();
    } else {
      scene_.matrices = terms();
    }
    return scene_;
  }

 private:
  static bool has_phase(const Plane& plane) {
    return plane.is_complex || plane.meaning.part != PlaneName::Part::whole;
  }
  static bool is_amplitude(const Plane& plane) {
    return plane.meaning.kind == Kind::channel && !has_phase(plane) && plane.meaning.is_amplitude;
  }
  static bool is_in_decibels(const Plane& plane) {
    return plane.meaning.in_decibels || holds_decibels(plane.attributes);
  }
  static void keep_if_any(std::vector<Plane>& planes, bool (*wanted)(const Plane&)) {
    if (std::ranges::any_of(planes, wanted)) std::erase_if(planes, std::not_fn(wanted));
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return planes_.contains(name) || planes_.contains(name + "_real") ||
           planes_.contains(name + "_imag");
  }

  SourcePtr open(const std::string& name) {
    const auto found = planes_.find(name);
    if (found == planes_.end()) throw InputError("{} has no plane {}", place_, name);
    const Plane& plane = found->second;
    if (is_in_decibels(plane)) refuse_decibels(place_ + ":" + plane.path);
    SourcePtr source = input_.require({plane.path, "", plane.path, {.partly = true}});
    if (number_in(plane.attributes, "_FillValue") != 0) return source;
    // SNAP marks no-data by 0 in every band, but a real or an imaginary part may well be 0.
    if (plane.meaning.part == PlaneName::Part::whole) {
      if (!scene_.mask && !plane.is_complex) scene_.mask = ValidityMask{source};
      return source;
    }
    return changed_by(source, [](float* values, Index count) {
      std::replace_if(
          values, values + count, [](float value) { return std::isnan(value); }, 0.0F);
    });
  }

  SourcePtr open_whole(const std::string& name) {
    if (planes_.contains(name)) return open(name);
    const SourcePtr real = open(name + "_real");
    return complex_of_parts(real, open(name + "_imag"));
  }

  StoredMatrices elements() {
    const MatrixKind kind = kind_of_planes(place_, [this](const std::string& name) {
                              return planes_.contains(name);
                            }).value_or(MatrixKind::diagonal1);
    const bool split =
        std::ranges::none_of(planes_, [](const auto& p) { return p.second.is_complex; });
    StoredMatrices matrices{kind, split ? MatrixFormat::real_planes : MatrixFormat::planes};
    for (const MatrixArray& array : matrix_arrays(kind, matrices.format)) {
      matrices.arrays.push_back(open(array.name));
    }
    return matrices;
  }

  std::vector<Polarisation> channels() {
    const auto find = [this](const std::string& name) {
      return has(name) ? Polarisation{name, open_whole(name)} : Polarisation();
    };
    return choose_channels(find, choice_, place_);
  }

  StoredMatrices terms() {
    Terms all;
    for (const auto& named : planes_) {
      const PlaneName& meaning = named.second.meaning;
      const std::string name = meaning.name;
      all[meaning.kind == Kind::term ? name : name + name] = [this, name] {
        return open_whole(name);
      };
    }
    StoredMatrices matrices = matrices_of_terms(all, choice_, place_);
    if (const Source& first = *matrices.arrays.front(); is_integer(first.encoding().scalar)) {
      log::warning(
          "{} is taken for an intensity; if its integers are amplitudes, name the "
          "channels with --vv and its like",
          first.name());
    }
    return matrices;
  }

  Input& input_;
  const SceneChoice& choice_;
  std::string place_;
  std::map<std::string, Plane> planes_;
  Scene scene_;
};

}  // namespace

std::optional<Scene> scene_of_named_planes(Input& input, const SceneChoice& choice) {
  std::vector<Plane> planes = images_in(input.main());
  if (!choice.planes.empty()) rename(planes, choice.planes, input);
  return NamedPlanes(input, std::move(planes), choice).scene();
}

}  // namespace gpuproc::polsar
