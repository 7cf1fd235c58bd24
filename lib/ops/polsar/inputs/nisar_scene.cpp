#include "ops/polsar/inputs/nisar_scene.hpp"

#include <cmath>

#include "core/log.hpp"
#include "core/text.hpp"
#include "ops/polsar/inputs/channel_choice.hpp"
#include "ops/polsar/inputs/scene_parts.hpp"

namespace gpuproc::polsar {
namespace {

const NisarSwath& choose_swath(const std::vector<NisarSwath>& swaths, const SceneChoice& choice,
                               const std::string& place) {
  const NisarSwath* chosen = nullptr;
  std::vector<std::string> present;
  for (const NisarSwath& swath : swaths) {
    present.push_back(fmt::format("band {} frequency {}", swath.band, swath.frequency));
    if (choice.band.value_or(swath.band) != swath.band ||
        choice.frequency.value_or(swath.frequency) != swath.frequency) {
      continue;
    }
    // Channels that no flag names come from beside those that one does.
    for (const auto& [channel, location] : choice.locations) {
      if (location.starts_with(swath.group + "/")) return swath;
    }
    if (chosen == nullptr) chosen = &swath;
  }
  if (chosen != nullptr) return *chosen;
  throw UsageError("{} has nothing for that --nisar-band and --nisar-frequency; it has {}", place,
                   join(present, ", "));
}

SourcePtr require_flags(Input& input, const std::string& path, const Shape& shape) {
  SourcePtr flags = input.require({path, "", path, {.partly = true}});
  if (flags->shape() != shape || flags->encoding().is_complex()) {
    throw InputError("{} is {} of shape {}, but must be {}; --keep-all-samples ignores it",
                     flags->name(), gpuproc::to_string(flags->encoding()),
                     gpuproc::to_string(flags->shape()), gpuproc::to_string(shape));
  }
  return flags;
}

/// A product may hold ranges for more sub-swaths than it has.
std::vector<SourcePtr> valid_ranges(Input& input, const NisarSwath& swath, Index rows) {
  double count = HUGE_VAL;
  if (!swath.valid_ranges.empty() && entry_at(input.main(), swath.sub_swath_count) != nullptr) {
    const SourcePtr stored = input.require({swath.sub_swath_count, "", swath.sub_swath_count});
    count = read_real_vector(*stored, 1).front();
    if (std::isnan(count) || count < 1) {
      throw InputError("{} is {}, but must be 1 or more; --keep-all-samples ignores it",
                       stored->name(), count);
    }
  }
  std::vector<SourcePtr> ranges;
  for (const auto& [number, path] : swath.valid_ranges) {
    if (static_cast<double>(number) <= count)
      ranges.push_back(require_flags(input, path, {rows, 2}));
  }
  if (std::isfinite(count) && static_cast<double>(ranges.size()) < count) {
    log::warning("{}:{} is {}, but only {} have valid ranges; the others' samples count as invalid",
                 input.path().string(), swath.sub_swath_count, count, ranges.size());
  }
  return ranges;
}

/// Only the newer mask, of 16 bits, says where each channel was lost.
std::optional<ValidityMask> exception_mask(Input& input, const NisarSwath& swath, unsigned bits,
                                           Extent shape) {
  const DatasetInfo* entry = entry_at(input.main(), swath.exception_mask);
  if (bits == 0 || entry == nullptr || !entry->encoding ||
      entry->encoding->scalar != Scalar::uint16) {
    return std::nullopt;
  }
  return ValidityMask{require_flags(input, entry->path, {shape.rows, shape.columns}), bits};
}

}  // namespace

Scene nisar_scene(Input& input, const std::vector<NisarSwath>& swaths, const SceneChoice& choice) {
  const std::string file = input.path().string();
  const NisarSwath& swath = choose_swath(swaths, choice, file);
  const auto find = [&](const std::string& name) -> Polarisation {
    const std::string location = location_of(choice, name);
    for (const auto& [channel, path] : swath.channels) {
      if (lower_case(channel) == lower_case(location.empty() ? name : location)) {
        return find_channel(input, name, path);
      }
    }
    return location.empty() ? Polarisation() : find_channel(input, name, location);
  };
  Scene scene{choose_channels(find, choice, input.path().string() + ":" + swath.group)};
  const Extent shape = scene.shape();
  scene.rows = axis_at(input, swath.azimuth_time, shape.rows);
  scene.columns = axis_at(input, swath.slant_range, shape.columns);
  if (scene.columns.values) scene.columns.attributes.emplace("units", "meters");

  unsigned bits = 0;
  for (const auto& [name, path] : swath.channels) {
    if (std::ranges::count(scene.channels, path, &Polarisation::location) == 0) continue;
    bits |= nisar_valid_bit(name);
    if (is_receive_only(input.main(), path)) {
      log::warning("{}:{} is receive-only: nothing was transmitted for it, so it holds noise",
                   input.path().string(), path);
    }
  }
  if (choice.keep_all_samples) return scene;
  scene.valid_ranges = valid_ranges(input, swath, shape.rows);
  scene.mask_for_averages = exception_mask(input, swath, bits, shape);
  return scene;
}

}  // namespace gpuproc::polsar
