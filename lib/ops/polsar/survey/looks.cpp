#include "ops/polsar/survey/looks.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/log.hpp"
#include "io/read/read_context.hpp"
#include "ops/polsar/matrices/nonlocal.hpp"
#include "ops/polsar/matrices/wishart.hpp"
#include "ops/polsar/survey/contents.hpp"
#include "ops/polsar/survey/estimates.hpp"
#include "ops/polsar/survey/series_looks.hpp"
#include "ops/polsar/survey/speckle.hpp"

namespace gpuproc::polsar {
namespace {

/// The looks of one pixel of the input.
struct PixelLooks {
  enum class From { option, single_look, record, speckle, nothing };

  double looks = 1;
  From from = From::nothing;
  bool is_nominal = true;  ///< It is given, recorded or whole, and so free of a sample's error.
};

using From = PixelLooks::From;

Tile area_of(const Averaging& averaging) { return {averaging.rows, averaging.columns}; }
double pixels_in(Extent window) {
  return static_cast<double>(capped_product(window.rows, window.columns));
}

/// Three standard errors, and what the estimates themselves are off by.
bool agree(double measured, double expected, double error) {
  return std::abs(std::log(measured / expected)) <= 3 * error + 0.02;
}

bool are_single_looks(std::span<const Scene> dates, Tile area) {
  return std::ranges::all_of(dates,
                             [area](const Scene& date) { return is_single_look(date, area); });
}

/// The fewest of any date; nothing if a date records none, or was filtered since.
std::optional<double> recorded_looks(std::span<const Scene> dates) {
  double least = HUGE_VAL;
  for (const Scene& date : dates) {
    if (date.matrices && (!date.matrices->records_looks || !date.matrices->filter.empty())) {
      return std::nullopt;
    }
    least = std::min(least, date.matrices ? date.matrices->looks : 1);
  }
  return least;
}

/// A record counts the pixels that were averaged. It is too high if they were correlated, and too
/// low if they had looks of their own that were not known.
bool contradicts(const Speckle& speckle, double recorded) {
  if (!speckle.looks || *speckle.looks >= kMostLooks || speckle.error > 0.06) return false;
  if (*speckle.looks > recorded) return !agree(*speckle.looks, recorded, speckle.error + 0.06);
  // Texture in a lone channel looks like speckle, but does not correlate as speckle does.
  return (speckle.is_free_of_texture || !speckle.is_independent()) &&
         !agree(*speckle.looks, recorded, speckle.error + 0.02);
}

PixelLooks looks_of_pixel(std::span<const Scene> dates, bool is_single, const Speckle& speckle,
                          std::optional<double> given) {
  if (given && is_single && *given > 1) {
    throw UsageError(
        About{"enl"},
        "--enl {0} is the looks of one pixel, but the input has single looks; leave it "
        "out, or give the looks after averaging as --equivalent-looks {0}",
        *given);
  }
  if (given) return {*given, From::option};
  if (is_single) return {1, From::single_look};
  const std::optional<double> recorded = recorded_looks(dates);
  if (recorded && !contradicts(speckle, *recorded)) return {*recorded, From::record};
  if (!speckle.looks) return {};
  const double whole = std::max(1.0, std::round(*speckle.looks));
  const bool is_whole =
      *speckle.looks < 1 ||
      (speckle.is_independent() && std::abs(*speckle.looks / whole - 1) < 3 * speckle.error + 0.01);
  return {is_whole ? whole : rounded_looks(*speckle.looks), From::speckle, is_whole};
}

void log_looks(const char* user, double equivalent, const PixelLooks& pixel,
               const Speckle& speckle) {
  constexpr const char* kOrigins[]{"--enl gives", "the input has", "the input records",
                                   "the speckle shows", "the input is too small to show more than"};
  log::info(
      "the {} takes {} equivalent looks (--equivalent-looks); {} {} for one pixel (--enl), and "
      "neighbours are {}",
      user, equivalent, kOrigins[static_cast<int>(pixel.from)], pixel.looks,
      speckle.is_independent() ? "independent" : "correlated");
}

[[noreturn]] void refuse_rank(const std::string& user, MatrixKind kind, double looks) {
  throw UsageError(About{user == "change" ? "looks" : "nonlocal"},
                   "{} needs matrices of full rank, which for {} takes {} looks, and these have "
                   "{}; add --looks {} or --boxcar 3",
                   user, to_string(kind), least_looks(kind), looks,
                   least_looks(kind) == 2 ? "2x1" : "2x2");
}

/// Correlated pixels give full rank with fewer equivalent looks than independent ones, so the
/// matrices themselves decide.
double with_full_rank(const std::string& user, const Scene& scene, const Averaging& averaging,
                      double looks, bool is_given) {
  const MatrixKind kind = averaging.kind;
  if (looks >= least_looks(kind)) return looks;
  if ((is_given && looks < fewest_looks_for_a_test(kind)) ||
      !has_full_rank(scene, kind, area_of(averaging), averaging.mean_window())) {
    refuse_rank(user, kind, looks);
  }
  return std::max(looks, fewest_looks_for_a_test(kind));
}

/// Single looks can be refused before anything is read.
void require_enough_pixels(const std::string& user, const Averaging& averaging) {
  const double pixels = pixels_in(averaging.mean_window());
  if (pixels < least_looks(averaging.kind)) refuse_rank(user, averaging.kind, pixels);
}

double looks_of_filter(const Sample& sample, const Speckle& speckle, const PixelLooks& pixel,
                       const Averaging& averaging) {
  const Extent window = averaging.mean_window();
  const double looks = pixel.looks * speckle.gain(window);
  if (pixel.is_nominal && (speckle.is_independent() || pixels_in(window) == 1)) return looks;
  const bool compares_shapes =
      averaging.nonlocal && !is_diagonal(averaging.kind) && pixel.from != From::option &&
      looks < 8 * order_of(averaging.kind) &&
      has_full_rank(*sample.dates.front(), sample.kind, sample.area, window);
  const auto of_shapes = compares_shapes ? looks_of_shapes(sample, speckle, window) : std::nullopt;
  return rounded_looks(std::clamp(of_shapes.value_or(0), looks, 1.1 * looks + 1));
}

/// Changes that are smaller than a window widen its statistic as speckle does, and no fit can tell
/// the two apart. But they leave a pixel's looks, its correlation and the ground that lasts as they
/// are, and those give a window's looks within a few percent.
double fewest_plausible_looks(const Speckle& speckle, const PixelLooks& pixel, Extent window,
                              double dates, double cost_of_ground) {
  if (speckle.is_independent() && pixel.is_nominal && pixels_in(window) > 1)
    return pixel.looks * pixels_in(window) / cost_of_ground;
  // A record stands even where the speckle shows somewhat fewer looks.
  const double of_pixel = pixel.from == From::record
                              ? std::min(pixel.looks, speckle.looks.value_or(pixel.looks))
                              : pixel.looks;
  // Measured images have more outlying pixels than their looks allow for.
  if (pixels_in(window) == 1) return 0.9 * of_pixel;
  const double of_variance = of_pixel * speckle.gain(window);
  // Measured looks come from logarithms, and so hold the extra ones already. A short series has
  // some more.
  const double extra = (pixel.from == From::single_look ? kExtraLooks : 0) + 1 / dates;
  const double looks =
      of_variance + std::min(extra, (of_pixel * pixels_in(window) - of_variance) / 2);
  // Ground that counts as unchanged, such as a calm sea, still ripples by this relative variance.
  const double ripple = pixel.from == From::single_look ? 0 : 0.0008;
  // A small sample misses a weak correlation, which costs a window several times the pixel's error.
  const double room_for_errors = std::clamp(1.05 - 7 * speckle.error, 0.8, 0.98);
  return room_for_errors * looks / cost_of_ground / std::min(1 + ripple * looks, 1.15);
}

double looks_of_test(const Sample& sample, const Speckle& speckle, const PixelLooks& pixel,
                     bool is_single, const Averaging& averaging) {
  const Extent window = averaging.mean_window();
  const double nominal = pixel.looks * pixels_in(window);
  std::optional<MeasuredLooks> found =
      measure_series_looks(sample, speckle, window, averaging.looks);
  if (!found) {
    if (pixel.from == From::nothing || (pixel.from == From::speckle && speckle.error > 0.15)) {
      throw UsageError(About{"enl"},
                       "{} does not record its looks, and has too few valid pixels to show them; "
                       "give its equivalent number of looks with --enl",
                       sample.dates.front()->arrays().front()->name());
    }
    return speckle.is_independent() ? nominal : rounded_looks(pixel.looks * speckle.gain(window));
  }
  if (pixel.from == From::option) {
    // Only what the averaging adds is measured.
    found->looks *= pixel.looks / (is_single ? 1 : speckle.looks.value_or(pixel.looks));
    found->error = std::hypot(found->error, is_single ? 0 : speckle.error);
  }
  const double fewest = fewest_plausible_looks(
      speckle, pixel, window, static_cast<double>(sample.dates.size()), found->cost_of_ground);
  log::debug(
      "survey: the fit gives {:.3g} looks, and the pixels at least {:.3g}, as the ground costs "
      "{:.2f}",
      found->looks, fewest, found->cost_of_ground);
  found->looks = std::max(found->looks, fewest);
  const bool may_be_nominal = speckle.is_independent() || pixels_in(window) == 1;
  const bool is_at_most_nominal = is_single || pixel.from == From::option;
  if ((is_at_most_nominal && found->looks > nominal) ||
      (may_be_nominal && pixel.is_nominal && agree(found->looks, nominal, found->error))) {
    return nominal;
  }
  return rounded_looks(found->looks);
}

}  // namespace

void complete_filter(const Scene& scene, Averaging& averaging, Looks& looks) {
  const std::span dates(&scene, 1);
  const bool is_single = are_single_looks(dates, area_of(averaging));
  const bool is_given = looks.of_pixel || looks.equivalent;
  if (averaging.nonlocal && is_single) require_enough_pixels("--nonlocal", averaging);
  if (!looks.equivalent && (looks.of_pixel || is_single) &&
      pixels_in(averaging.mean_window()) == 1) {
    looks.equivalent = looks.of_pixel = looks.of_pixel.value_or(1);
  }
  Speckle speckle;
  if (!looks.equivalent || (averaging.nonlocal && !averaging.nonlocal->limit)) {
    const Sample sample(dates, averaging.kind, area_of(averaging));
    speckle = measure_speckle(sample);
    if (!looks.equivalent) {
      const PixelLooks pixel = looks_of_pixel(dates, is_single, speckle, looks.of_pixel);
      looks = {pixel.looks, looks_of_filter(sample, speckle, pixel, averaging)};
      log_looks("filter", *looks.equivalent, pixel, speckle);
    }
  }
  if (averaging.nonlocal) {
    looks.equivalent = with_full_rank("--nonlocal", scene, averaging, *looks.equivalent, is_given);
  }
  averaging.equivalent_looks = looks.equivalent;
  if (averaging.nonlocal) averaging.nonlocal = completed_nonlocal(averaging, speckle);
}

void complete_series(std::span<const Scene> dates, const Averaging& averaging,
                     const SourcePtr& relative_variance, Looks& looks) {
  const Extent window = averaging.mean_window();
  const bool is_single = are_single_looks(dates, area_of(averaging));
  const bool is_given = looks.of_pixel || looks.equivalent;
  if (is_single) require_enough_pixels("change", averaging);
  if (!looks.equivalent && (looks.of_pixel || is_single) && pixels_in(window) == 1) {
    looks.equivalent = looks.of_pixel = looks.of_pixel.value_or(1);
  }
  if (!looks.equivalent) {
    const Sample sample(dates, averaging.kind, area_of(averaging), relative_variance);
    const Speckle speckle = measure_speckle(sample);
    PixelLooks pixel = looks_of_pixel(dates, is_single, speckle, looks.of_pixel);
    looks.equivalent = looks_of_test(sample, speckle, pixel, is_single, averaging);
    if (pixels_in(window) == 1 && *looks.equivalent != pixel.looks) {
      pixel = {*looks.equivalent, From::speckle};
    }
    looks.of_pixel = pixel.looks;
    log_looks("test", *looks.equivalent, pixel, speckle);
  }
  looks.equivalent =
      with_full_rank("change", dates.front(), averaging, *looks.equivalent, is_given);
  std::vector<char> is_regular(dates.size());
  dates.front().context->pool.for_each(length_of(dates), [&](Index i) {
    is_regular[i] = has_full_rank(dates[i], averaging.kind, area_of(averaging), window) ? 1 : 0;
  });
  if (const auto singular = std::ranges::find(is_regular, 0); singular != is_regular.end()) {
    throw InputError(
        "the result would be nearly all NaN, as the matrices of {} lack full rank: a channel is "
        "zero or repeats another, or they need more looks; name the channels to use, or add "
        "--looks",
        dates[singular - is_regular.begin()].arrays().front()->name());
  }
}

Extent boxcar_for_full_rank(const Scene& scene, const Averaging& averaging) {
  constexpr double kLooks = 40;
  const Speckle speckle = measure_speckle(Sample({&scene, 1}, averaging.kind, area_of(averaging)));
  const auto side_for = [](const Correlation& along, double gain) {
    Index side = 1;
    while (along.gain(side) * along.gain(side + 2) < gain * gain) side += 2;
    return side;
  };
  const Index rows = side_for(speckle.down, std::sqrt(kLooks));
  const Extent window{rows, side_for(speckle.across, std::sqrt(kLooks))};
  log::info(
      "single looks have rank one, so they are averaged by --boxcar {}x{}, to {:.0f} equivalent "
      "looks; --boxcar 1 leaves them as they are",
      window.rows, window.columns, speckle.gain(window));
  return window;
}

}  // namespace gpuproc::polsar
