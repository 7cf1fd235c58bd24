#include "ops/polsar/inputs/named_planes.hpp"

#include <algorithm>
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
  std::optional<InputScale> scale;
  std::string description;  ///< Set if the plane is known by that alone.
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
      plane.meaning = parse_plane_name(*name);
    }
    planes.push_back(std::move(plane));
  }
  // rioxarray numbers the bands, and gives each one's description as its long name.
  if (std::ranges::all_of(planes, [](const Plane& p) { return p.meaning.kind == Kind::unknown; })) {
    for (Plane& plane : planes) {
      plane.description = text_in(plane.attributes, "long_name").value_or("");
      plane.meaning = parse_plane_name(plane.description);
    }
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
  for (std::size_t i = 0; i < names.size(); ++i) planes[i].meaning = parse_plane_name(names[i]);
}

bool has_phase(const Plane& plane) {
  return plane.is_complex || plane.meaning.part != PlaneName::Part::whole;
}

bool is_complex_channel(const Plane& plane) {
  return plane.meaning.kind == Kind::channel && has_phase(plane);
}

/// SNAP often keeps several bands of one channel. That with the lowest rank is read: amplitudes
/// come last, as they are seldom calibrated.
int rank_of(const Plane& plane) {
  if (has_phase(plane)) return 0;
  if (plane.scale == InputScale::amplitude) return 3;
  return plane.scale == InputScale::decibels ? 2 : 1;
}

/// Keeps the planes of the most telling kind of name, and the best of those that share a name.
void keep_the_best(std::vector<Plane>& planes) {
  const auto keep_if = [&planes](bool applies, Kind kind) {
    if (applies) std::erase_if(planes, [kind](const Plane& p) { return p.meaning.kind != kind; });
  };
  const auto has = [&planes](Kind kind) {
    return std::ranges::any_of(planes, [kind](const Plane& p) { return p.meaning.kind == kind; });
  };
  const auto is_power_term = [](const Plane& p) {
    return p.meaning.kind == Kind::term && p.meaning.name.substr(0, 2) == p.meaning.name.substr(2);
  };
  keep_if(has(Kind::element), Kind::element);
  keep_if(std::ranges::any_of(planes, is_power_term), Kind::term);
  keep_if(has(Kind::channel), Kind::channel);
  std::map<std::string, int> best;
  for (const Plane& plane : planes) {
    int& rank = best.emplace(plane.meaning.name, rank_of(plane)).first->second;
    rank = std::min(rank, rank_of(plane));
  }
  std::erase_if(planes, [&best](const Plane& p) { return rank_of(p) > best.at(p.meaning.name); });
  const auto with_phase = std::ranges::count_if(best, [](const auto& b) { return b.second == 0; });
  if (has(Kind::channel) && with_phase > 1) std::erase_if(planes, std::not_fn(has_phase));
}

class NamedPlanes {
 public:
  NamedPlanes(Input& input, std::vector<Plane> all, const SceneChoice& choice)
      : input_(input), choice_(choice), place_(input.path()) {
    std::erase_if(all, [](const Plane& p) {
      return p.meaning.kind == Kind::unknown || p.meaning.kind == Kind::derived;
    });
    for (Plane& plane : all) {
      if (has_phase(plane)) continue;
      plane.scale = declared_scale(plane.description.empty() ? plane.path : plane.description,
                                   plane.attributes, place_);
    }
    keep_the_best(all);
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
    } else if (std::ranges::any_of(planes_,
                                   [](const auto& p) { return is_complex_channel(p.second); })) {
      scene_.channels = channels();
    } else {
      scene_.matrices = terms();
    }
    return scene_;
  }

 private:
  [[nodiscard]] bool has(const std::string& name) const {
    return planes_.contains(name) || planes_.contains(name + "_real") ||
           planes_.contains(name + "_imag");
  }

  SourcePtr open(const std::string& name) {
    const auto found = planes_.find(name);
    if (found == planes_.end()) throw InputError("{} has no plane {}", place_, name);
    const Plane& plane = found->second;
    SourcePtr source = input_.require({plane.path, "", plane.path, {.partly = true}});
    if (plane.scale) scene_.declared_scales[source] = *plane.scale;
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
    std::vector<Polarisation> chosen = choose_channels(find, choice_, place_);
    std::vector<std::string> bands(chosen.size());
    std::ranges::transform(chosen, bands.begin(), [](const auto& c) { return c.source->name(); });
    if (chosen.size() > 1 &&
        std::ranges::all_of(planes_, [](const auto& p) { return has_phase(p.second); })) {
      log::info("reading {} from {}", Scene{chosen}.channel_names(), join(bands, ", "));
    }
    return chosen;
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
    return matrices_of_terms(all, choice_, place_);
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
