#include "ops/polsar/inputs/nisar_scene.hpp"

#include <cmath>
#include <numeric>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/read/read_context.hpp"
#include "io/text_file.hpp"
#include "ops/polsar/inputs/channel_choice.hpp"
#include "ops/polsar/inputs/covariance_terms.hpp"
#include "ops/polsar/inputs/nisar_calibration.hpp"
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

/// A geocoded frame is a tilted swath in an upright rectangle, whose corners are never written.
void expect_holes(const Container& file, const NisarSwath& swath, ReadContext& context) {
  constexpr Index kLargestFrame = Index{1} << 35;  // Three times the pixels of the finest GSLC.
  for (const DatasetInfo& entry : file.entries()) {
    if (entry.path.starts_with(swath.group + "/") && element_count(entry.shape) <= kLargestFrame) {
      context.holes.expect_in(file.path().string() + ":" + entry.path);
    }
  }
}

/// The median of `numberOfLooks`, which varies with the terrain, in a few tiles across the crop.
double typical_looks(Input& input, const NisarSwath& swath, const SceneChoice& choice) {
  constexpr Index kTile = 512;
  constexpr Index kMostTiles = 4096;
  constexpr int kEnoughTiles = 9;
  const std::string path = swath.group + "/numberOfLooks";
  const DatasetInfo* entry = entry_at(input.main(), path);
  if (entry == nullptr || entry->shape.size() != 2 || !entry->encoding ||
      entry->encoding->is_complex())
    return 1;
  // Opened apart, it takes no room in the job's cache.
  const auto context = std::make_shared<ReadContext>(input.pool());
  context->max_memory = input.context()->max_memory;
  expect_holes(input.main(), swath, *context);
  const SourcePtr source =
      input.format().open(input.place(), context)->open(path, {.partly = true});
  const Range rows = intersect(choice.rows, {0, entry->shape[0]});
  const Range columns = intersect(choice.columns, {0, entry->shape[1]});
  if (rows.empty() || columns.empty()) return 1;
  const Index across = divide_up(columns.size(), kTile);
  const Index tiles = divide_up(rows.size(), kTile) * across;
  Index stride = tiles * 5 / 8;  // Near the golden section, so that the tiles spread evenly.
  while (std::gcd(stride, tiles) != 1) ++stride;
  std::vector<float> tile;
  std::vector<float> looks;
  int found = 0;
  for (Index i = 0; i < std::min(tiles, kMostTiles) && found < kEnoughTiles; ++i) {
    const Index number = (tiles / 2 + i * stride) % tiles;
    const Box box =
        matrix_box(piece(rows, kTile, number / across), piece(columns, kTile, number % across));
    tile.resize(element_count(box.count));
    read_box(*source, box, tile.data());
    const std::size_t before = looks.size();
    std::ranges::copy_if(tile, std::back_inserter(looks), is_valid);
    found += looks.size() > before ? 1 : 0;
  }
  if (looks.empty()) return 1;
  const auto median = looks.begin() + length_of(looks) / 2;
  std::ranges::nth_element(looks, median);
  return std::max(1.0, std::round(*median * 100.0) / 100);
}

/// Nothing was transmitted for a receive-only channel, so it holds noise, and is used only if an
/// option names it.
NisarSwath without_receive_only(NisarSwath swath, Input& input, const SceneChoice& choice) {
  std::vector<std::string> left_out;
  for (const auto& [name, path] : swath.channels) {
    if (!is_receive_only(input.main(), path)) continue;
    if (choice.locations.contains(name)) {
      log::warning("{}:{} is receive-only: nothing was transmitted for it, so it holds noise",
                   input.path().string(), path);
    } else {
      left_out.push_back(name);
    }
  }
  if (left_out.empty()) return swath;
  if (left_out.size() == swath.channels.size() && choice.locations.empty()) {
    throw InputError(
        "{}:{} has only receive-only channels, which hold noise; to read one, name it, as in --{} "
        "{}",
        input.path().string(), swath.group, lower_case(left_out[0]), left_out[0]);
  }
  log::info("{} is receive-only, and is left out; --{} {} would use it", join(left_out, ", "),
            lower_case(left_out[0]), left_out[0]);
  for (const std::string& name : left_out) {
    swath.channels.erase(name);
    std::erase_if(swath.terms, [&name](const auto& term) {
      return term.first.starts_with(name) || term.first.ends_with(name);
    });
  }
  return swath;
}

Scene scene_of_terms(Input& input, const NisarSwath& swath, const SceneChoice& choice) {
  Terms terms;
  for (const auto& [name, path] : swath.terms) {
    terms[name] = [&input, at = path] { return input.require({at, "", at, {.partly = true}}); };
  }
  Scene scene{
      .matrices = matrices_of_terms(terms, choice, input.path().string() + ":" + swath.group),
      .sub_band = {swath.band, swath.frequency}};
  scene.matrices->looks = typical_looks(input, swath, choice);
  const DatasetInfo* looks = entry_at(input.main(), swath.group + "/numberOfLooks");
  scene.matrices->records_looks = looks != nullptr;
  if (looks != nullptr && looks->shape == scene.arrays().front()->shape() && looks->encoding &&
      !looks->encoding->is_complex()) {
    scene.matrices->open_pixel_looks = [&input, at = looks->path] {
      return input.require({at, "", at, {.partly = true}});
    };
  }
  for (const SourcePtr& term : scene.arrays()) scene.declared_scales[term] = InputScale::power;
  return scene;
}

Scene scene_of_channels(Input& input, const NisarSwath& swath, const SceneChoice& choice) {
  const auto find = [&](const std::string& name) -> Polarisation {
    const std::string location = location_of(choice, name);
    for (const auto& [channel, path] : swath.channels) {
      if (lower_case(channel) == lower_case(location.empty() ? name : location)) {
        return find_channel(input, name, path);
      }
    }
    return location.empty() ? Polarisation() : find_channel(input, name, location);
  };
  return {choose_channels(find, choice, input.path().string() + ":" + swath.group)};
}

}  // namespace

Scene nisar_scene(Input& input, const std::vector<NisarSwath>& swaths, const SceneChoice& choice) {
  const std::string place = input.path().string();
  const NisarSwath swath = without_receive_only(choose_swath(swaths, choice, place), input, choice);
  if (swath.is_geocoded()) expect_holes(input.main(), swath, *input.context());
  Scene scene = (swath.terms.empty() ? scene_of_channels : scene_of_terms)(input, swath, choice);
  const Extent shape = scene.shape();
  if (choice.calibration)
    scene.calibration = nisar_calibration(input, swath, *choice.calibration, shape);
  scene.rows = axis_at(input, swath.azimuth_time, shape.rows);
  scene.columns = axis_at(input, swath.slant_range, shape.columns);
  if (scene.columns.values) scene.columns.attributes.emplace("units", "meters");

  unsigned bits = 0;
  for (const std::string& name : split(scene.matrices ? scene.matrices->channels : "", ','))
    bits |= nisar_valid_bit(trimmed(name));
  for (const auto& [name, path] : swath.channels) {
    if (std::ranges::count(scene.channels, path, &Polarisation::location) > 0) {
      bits |= nisar_valid_bit(name);
    }
  }
  if (choice.keep_all_samples) return scene;
  if (!swath.is_geocoded()) {
    scene.valid_ranges = valid_ranges(input, swath, shape.rows);
  } else if (const std::string path = swath.group + "/mask";
             entry_at(input.main(), path) != nullptr) {
    constexpr float kOutsideSwath = 255;
    scene.mask = {require_flags(input, path, {shape.rows, shape.columns}), 0, kOutsideSwath};
  }
  scene.mask_for_averages = exception_mask(input, swath, bits, shape);
  return scene;
}

}  // namespace gpuproc::polsar
