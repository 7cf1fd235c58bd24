#include "ops/polsar/inputs/intensities.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>
#include <vector>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/read/read_context.hpp"
#include "ops/polsar/inputs/covariance_terms.hpp"
#include "ops/polsar/inputs/tiles.hpp"

namespace gpuproc::polsar {
namespace {

/// Counts of the values in a sample of an image, without zeros and other marks of missing data.
struct Census {
  Index values = 0;
  Index negative = 0;
  Index below_minus_one = 0;  ///< Subtracted noise leaves a power far closer to zero than that.
  Index beyond_decibels = 0;  ///< Their powers would overflow.
  Index rounded = 0;          ///< To a hundredth.

  void add(float value) {
    constexpr float kLeastDecibels = -90;  // Below lie -99, -9999 and their like.
    if (!std::isfinite(value) || value == 0 || value < kLeastDecibels) return;
    ++values;
    negative += value < 0 ? 1 : 0;
    below_minus_one += value < -1 ? 1 : 0;
    beyond_decibels += value > 100 ? 1 : 0;
    rounded += std::abs(value * 100 - std::rint(value * 100)) < 0.01F ? 1 : 0;
  }

  [[nodiscard]] bool most(Index count) const { return 2 * count > values; }
  /// More values could hardly say anything else.
  [[nodiscard]] bool is_plain() const {
    return values >= 2000 &&
           (negative == 0 ? !most(beyond_decibels) : 10 * below_minus_one > 9 * values);
  }
  /// Among unrounded decibels no measured value is exactly 0, so that can only fill a gap.
  [[nodiscard]] bool zero_is_fill() const { return values >= 100 && !most(rounded); }
};

Census census_of(const Scene& scene, const Source& image, const SceneChoice& choice) {
  Census census;
  std::mutex mutex;
  const auto count = [&](Tile tile) {
    const std::vector<float> values = read_floats(scene, image, tile);
    const std::scoped_lock lock(mutex);
    const Index before = census.values;
    for (const float value : values) census.add(value);
    return census.values - before;
  };
  const Tile area = part_of(scene, choice.rows, choice.columns);
  static_cast<void>(sample_tiles(scene, first_tile(area), kHuge, count));
  if (census.is_plain()) return census;
  census = {};
  static_cast<void>(sample_tiles(scene, area, 40'000, count));
  return census;
}

const char* in_words(InputScale scale) {
  if (scale == InputScale::power) return "powers";
  return scale == InputScale::amplitude ? "amplitudes" : "decibels";
}

InputScale likely_scale(const Source& image, const Census& census) {
  if (is_integer(image.encoding().scalar)) {
    throw UsageError(About{"input-scale"},
                     "{} holds integers, and nothing says what they are; pass --input-scale "
                     "amplitude, as for a product's digital numbers, or power or db",
                     image.name());
  }
  if (census.most(census.below_minus_one)) return InputScale::decibels;
  const bool some_are_far_below = census.below_minus_one >= std::max<Index>(8, census.values / 20);
  if (census.most(census.negative) && some_are_far_below) return InputScale::decibels;
  if (!some_are_far_below) return InputScale::power;
  throw UsageError(About{"input-scale"},
                   "{}% of {} is negative, which is too much for powers and too little for "
                   "decibels; say which with --input-scale power or db",
                   100 * census.negative / census.values, image.name());
}

/// Such an image would leave next to nothing but NaN.
void require_fit(const Source& image, InputScale scale, const Census& census, Fault fault) {
  const bool in_decibels = scale == InputScale::decibels;
  const Index misfits = in_decibels ? census.beyond_decibels : census.negative;
  if (census.values < 16 || 4 * misfits < 3 * census.values) return;
  throw Error(fault,
              fmt::format("{} is taken for {}, but {}% of its values are {}; pass --input-scale {}",
                          image.name(), in_words(scale), 100 * misfits / census.values,
                          in_decibels ? "over 100" : "negative",
                          in_decibels ? "power or amplitude" : "db if they are decibels"),
              "input-scale");
}

void channels_to_diagonal(Scene& scene, const std::string& place) {
  const auto is_real = [](const Polarisation& channel) {
    return !channel.source->encoding().is_complex();
  };
  if (scene.channels.size() != 1 && std::ranges::none_of(scene.channels, is_real)) return;
  Terms terms;
  for (const Polarisation& channel : scene.channels) {
    if (channel.declared_scale) scene.declared_scales[channel.source] = *channel.declared_scale;
    terms[channel.name + channel.name] = [source = channel.source] { return source; };
  }
  scene.matrices = matrices_of_terms(terms, {}, place);
  scene.channels.clear();
  scene.is_bistatic = false;
}

/// The places of the real powers among the arrays of stored matrices.
std::vector<std::size_t> diagonal_arrays(const StoredMatrices& matrices) {
  const std::vector<MatrixArray> arrays = matrix_arrays(matrices.kind, matrices.format);
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].name.size() == 3 && arrays[i].name[1] == arrays[i].name[2]) places.push_back(i);
  }
  return places;
}

void refuse_scale(const SceneChoice& choice, const std::string& place, const char* holds) {
  throw UsageError(About{"input-scale"}, "--input-scale says that {} holds {}, but it holds {}",
                   place, in_words(choice.scale.value()), holds);
}

/// Makes powers of one real image, and returns the scale that it had.
InputScale convert(const Scene& scene, SourcePtr& image, const SceneChoice& choice) {
  std::optional<InputScale> said = choice.scale;
  if (!said && scene.declared_scales.contains(image)) said = scene.declared_scales.at(image);
  if (!said && !is_diagonal(scene.matrices->kind)) said = InputScale::power;
  // Only decibels need more than their scale: the census says whether their zeros are fill.
  if (scene.context->is_surveyed && said && said != InputScale::decibels) {
    image = powers_of(image, *said, scene.context->pool);
    return *said;
  }
  const Census census = census_of(scene, *image, choice);
  const InputScale scale = said ? *said : likely_scale(*image, census);
  require_fit(*image, scale, census, choice.scale ? Fault::usage : Fault::input);
  image = powers_of(image, scale, scene.context->pool, census.zero_is_fill());
  return scale;
}

}  // namespace

std::optional<InputScale> make_intensities(Scene& scene, const SceneChoice& choice,
                                           const std::string& place) {
  channels_to_diagonal(scene, place);
  const bool converts = choice.scale.value_or(InputScale::power) != InputScale::power;
  if (!scene.matrices) {
    if (converts) refuse_scale(choice, place, "complex channels");
    return std::nullopt;
  }
  StoredMatrices& matrices = *scene.matrices;
  const std::vector<std::size_t> diagonal = diagonal_arrays(matrices);
  if (!is_diagonal(matrices.kind) && converts &&
      (diagonal.empty() || choice.scale == InputScale::amplitude)) {
    refuse_scale(choice, place, "matrices with cross terms");
  }
  std::set<InputScale> scales;
  std::vector<std::string> readings;
  for (const std::size_t i : diagonal) {
    SourcePtr& image = matrices.arrays[i];
    std::string holds = "complex";
    if (image->encoding().is_complex()) {
      matrices.complex_channel = image;
      image = powers_of(image, InputScale::amplitude, scene.context->pool);
    } else {
      const InputScale scale = convert(scene, image, choice);
      scales.insert(scale);
      holds = in_words(scale);
    }
    readings.push_back(fmt::format("{} ({})", image->name(), holds));
  }
  if (scales.empty() && converts) refuse_scale(choice, place, "complex channels");
  if (!scales.empty()) matrices.complex_channel = nullptr;
  const bool is_plain = !is_diagonal(matrices.kind) && !scales.contains(InputScale::decibels);
  if (is_plain) return std::nullopt;
  log::info("reading {} from {}", matrices.channels.empty() ? "intensities" : matrices.channels,
            join(readings, ", "));
  return scales.size() == 1 ? std::optional(*scales.begin()) : std::nullopt;
}

}  // namespace gpuproc::polsar
