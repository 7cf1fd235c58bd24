#include "ops/pulsed/search/grid.hpp"

#include <bit>
#include <numbers>
#include <numeric>

#include "core/log.hpp"
#include "kernels/fft/constants.hpp"
#include "kernels/search/two_stage.hpp"
#include "ops/fft_choice.hpp"
#include "ops/pulsed/detection/pulse_times.hpp"
#include "ops/pulsed/detection/scales.hpp"
#include "ops/pulsed/search/threshold.hpp"

namespace gpuproc {
namespace {

/// The most delays that are decimated on either side of a gate, to follow a target.
constexpr Index kLongestReach = Index{1} << 20;

double real(Index count) { return static_cast<double>(count); }

double required(std::optional<double> value, const PulseTrain& train, const char* name,
                const char* flag) {
  if (value) return *value;
  throw InputError("{}: search needs the {} in Hz, but the input does not give it; pass {}",
                   train.echo.name(), name, flag);
}

void require_whole_blocks(const PulseTrain& train, Range pulses, Index decimation) {
  const Index start = train.time(pulses.begin);
  for (Index pulse = pulses.begin + 1; decimation > 1 && pulse < pulses.end; ++pulse) {
    const Index apart = train.time(pulse) - start;
    if (apart % decimation == 0) continue;
    throw UsageError(
        "pulses {} and {} of one period start {} samples apart, which is not a multiple of "
        "--decimate {}; choose a divisor, such as {}, or --coherent 1",
        train.first_pulse() + pulses.begin, train.first_pulse() + pulse, apart, decimation,
        std::gcd(apart, decimation));
  }
}

/// What the pulse times of all periods have in common.
struct Timing {
  Range longest;     ///< The pulses of the period that lasts longest,
  Index length = 0;  ///< and the samples from the first one's start to the last one's.
  /// Divides the time between any two pulses of a period; 0 for single pulses.
  Index spacing = 0;
  /// That from pulse to pulse, if they are evenly spaced by no whole number of samples.
  std::optional<double> fractional;
};

/// Also throws UsageError for a period whose pulses must be a multiple of `decimation` apart, and
/// are not.
Timing timing_of(const PulseTrain& train, const SearchOptions& options) {
  const Index coherent = *options.coherent;
  Timing timing{.longest = {0, coherent}};
  if (coherent > 1 && !options.nfft) {
    const std::optional<double> even = even_interval(train, {0, train.pulse_count}, coherent);
    if (even && *even != std::floor(*even)) timing.fractional = even;
  }
  for (Index first = 0; coherent > 1 && first < train.pulse_count;) {
    const Range pulses{first, std::min(first + coherent, train.pulse_count)};
    const Index length = train.time(pulses.end - 1) - train.time(first);
    if (!timing.fractional) require_whole_blocks(train, pulses, options.decimation);
    if (length > timing.length) timing = {pulses, length, timing.spacing, timing.fractional};
    for (Index pulse = first + 1; pulse < pulses.end; ++pulse) {
      timing.spacing = std::gcd(timing.spacing, train.time(pulse) - train.time(first));
    }
    first = std::max(first + coherent, train.next_recorded(pulses.end) / coherent * coherent);
  }
  return timing;
}

/// The standard deviation of the longest period's starts, in samples.
double spread_of_starts(const PulseTrain& train, Range pulses) {
  double sum = 0;
  double squares = 0;
  for (Index pulse = pulses.begin; pulse < pulses.end; ++pulse) {
    const double time = real(train.time(pulse) - train.time(pulses.begin));
    sum += time;
    squares += time * time;
  }
  return std::sqrt(
      std::max(0.0, squares / real(pulses.size()) - std::pow(sum / real(pulses.size()), 2)));
}

/// The share of its power that a sum of `count` samples keeps of a tone of so many turns a sample.
double gain_of_sum(Index count, double frequency) {
  const double angle = std::numbers::pi * frequency;
  return angle == 0 ? 1
                    : std::pow(std::sin(real(count) * angle) / (real(count) * std::sin(angle)), 2);
}

/// In turns a sample.
double fastest_frequency(const SearchGrid& grid) {
  const Velocities limits = *grid.options.velocities;
  return 2 * std::max(-limits.low, limits.high) / std::abs(grid.wavelength) / grid.sample_rate;
}

/// The largest that loses under 1 dB at the fastest velocity, and divides the pulses' spacing.
Index choose_decimation(const SearchGrid& grid, Index code_length, Index spacing) {
  if (!grid.options.velocities) {
    throw UsageError(About{"decimate"}, "--decimate auto needs --velocities LO:HI, in m/s");
  }
  const double frequency = fastest_frequency(grid);
  Index decimation = std::max<Index>(1, largest_fitting(code_length, [frequency](Index count) {
                                       return real(count) * frequency < 1 &&
                                              gain_of_sum(count, frequency) > std::pow(10, -0.1);
                                     }));
  while (spacing % decimation != 0) --decimation;
  return decimation;
}

void check_velocities(const SearchGrid& grid) {
  const double frequency = fastest_frequency(grid);
  if (frequency > 0.5) {
    const double fastest = std::abs(grid.wavelength) * grid.sample_rate / 4;
    throw UsageError(About{"velocities"},
                     "--velocities: the sample rate only tells {:.0f} to {:.0f} m/s apart",
                     -fastest, fastest);
  }
  if (frequency * real(grid.options.decimation) > 0.5 * 1.001 && grid.blocks > 1) {
    log::warning(
        "--decimate {} weakens velocities beyond {:.0f} m/s by over 3.9 dB; see --decimate auto",
        grid.options.decimation, std::abs(grid.velocity_per_frequency()) / 2);
  }
}

/// The bins that cover the velocities asked for, and `margin` turns a block on either side. Where
/// those are more than the FFT has, each bin stands for its alias of the smallest speed.
BinWindow window_for(const SearchGrid& grid, double margin) {
  const auto [lowest, highest] = grid.frequency_limits();
  const double nfft = real(grid.nfft);
  double first = std::ceil((lowest - margin) * nfft);
  double last = std::floor((highest + margin) * nfft);
  if (last < first) first = last = std::rint((lowest + highest) / 2 * nfft);
  const double count = std::min(last - first + 1, nfft);
  first = std::clamp(-real(grid.nfft / 2), first, last - count + 1);
  const auto bin = static_cast<Index>(first);
  return {bin, static_cast<int>(count),
          static_cast<int>((bin % grid.nfft + grid.nfft) % grid.nfft)};
}

/// One of at least `least` points that is quick on every device.
Index quick_length(double least) {
  const auto needed = static_cast<Index>(std::ceil(std::min(least, real(kLongestFft))));
  // Jobs of like sizes then share a length, and so the kernels that a GPU has compiled for it.
  constexpr Index kRound[] = {64,   100,  128,  200,   250,   256,   400,   500,   512,
                              800,  1000, 1024, 1250,  2000,  2048,  2500,  4000,  4096,
                              5000, 8000, 8192, 10000, 12500, 16000, 16384, 20000, 25000};
  for (const Index nfft : kRound) {
    if (nfft >= needed && nfft <= needed * 4 / 3) return nfft;
  }
  return next_smooth(needed);
}

/// The step is as coarse as the code allows: a quarter of its resolution, if that divides the
/// gates'.
Index walk_step(const Gates& gates, double resolution) {
  Index spacing = 0;
  for (const Index delay : gates.delays) spacing = std::gcd(spacing, delay - gates.delays.front());
  Index step = std::max<Index>(1, static_cast<Index>(resolution / 4));
  while (spacing % step != 0) --step;
  return step;
}

/// The grid's sizes in blocks; `spread` is the standard deviation of the pulses' starts.
struct Extents {
  double length;
  double spacing;
  double spread;
  double width;  ///< The length of an unbroken signal whose peak is as narrow as the period's.
};

/// Each stage's grid, and the drift between bins, lose at most 0.9, 0.4 and 0.5 dB.
SearchGrid with_two_stages(SearchGrid grid, const Extents& period, const PulseTrain& train,
                           bool walks) {
  const Sequence& accelerations = *grid.options.accelerations;
  const double blocks = real(grid.blocks);
  const double resolution = grid.code.resolution;
  const double walk_rate = walks ? std::abs(grid.delay_per_turn()) * period.length : 0;
  // A bin's velocity must also tell where the target has got to: within an eighth of the
  // resolution, and four times better where that is cheap.
  constexpr double kCheapBins = 4096;
  const double passed = walk_rate / resolution;
  const double least = std::max(2 * blocks, std::clamp(kCheapBins, 4 * passed, 16 * passed));
  grid.nfft = grid.blocks == 1 ? 1 : quick_length(least);

  SearchGrid::SecondStage& second = grid.second_stage.emplace();
  const double covered = 1 / std::max(real(grid.nfft), period.spacing);
  second.repeat = period.spacing >= real(grid.nfft) ? covered : 0;
  second.offsets =
      round_up(static_cast<Index>(std::ceil(3 * period.width * covered)), kOffsetsAtOnce);
  second.offset_step = covered / real(second.offsets);

  // How far a chirp may be from its group's central one.
  double tolerated = std::min(0.09 / (blocks * period.spread), 0.2 / (blocks * blocks));
  if (walks) tolerated = std::min(tolerated, resolution / (2 * walk_rate * period.length));
  constexpr double kLargestGroup = 256;
  const double step = std::abs(accelerations.step * grid.chirp_per_acceleration());
  const auto most = static_cast<Index>(std::min(1 + 2 * tolerated / step, kLargestGroup));
  second.group = divide_up(accelerations.count, divide_up(accelerations.count, most));

  const double chirp =
      std::abs(grid.chirp_per_acceleration()) *
      std::max(std::abs(accelerations[0]), std::abs(accelerations[accelerations.count - 1]));
  grid.bins = window_for(grid, chirp * (period.length + blocks) + 0.5 / real(grid.nfft));
  if (!walks) return grid;
  const Index last = grid.bins.first + grid.bins.count - 1;
  const double frequency = real(std::max(-grid.bins.first, last)) / real(grid.nfft);
  const double farthest = walk_rate * (frequency + chirp * (period.length + blocks));
  grid.walk.step = walk_step(train.gates, resolution);
  if (farthest / real(grid.walk.step) > real(kLongestReach)) {
    throw UsageError(
        About{"range-walk"},
        "the fastest target would move {:.3g} samples in a period, past the limit of {}; narrow "
        "--velocities, lower --coherent, or pass --no-range-walk",
        farthest, kLongestReach * grid.walk.step);
  }
  grid.walk.reach = std::llround(farthest / real(grid.walk.step));
  return grid;
}

/// Roughly, in complex products a gate.
double cost_of(const SearchGrid& grid) {
  const double fft = 0.6 * real(grid.nfft) * std::log2(real(grid.nfft) + 1);
  const double accelerations = real(grid.options.accelerations->count);
  if (!grid.second_stage) return accelerations * fft;
  const double pulses = real(*grid.options.coherent);
  const double tried = std::min(1.0, pulses * pulses / 800);  // The bound rules out the other bins.
  return pulses * accelerations *
         (fft / real(grid.second_stage->group) +
          tried * real(grid.bins.count) * real(grid.second_stage->offsets));
}

/// Evenly around zero, with a round step.
Sequence default_accelerations(double finest) {
  const double each_side = std::max(0.0, std::ceil(kHardestAcceleration / finest - 0.5));
  if (2 * each_side >= real(kMostAccelerations)) {
    throw UsageError(About{"accelerations"},
                     "so long a period needs {:.3g} accelerations, past the limit of {}; pass "
                     "--accelerations, or lower --coherent",
                     2 * each_side + 1, kMostAccelerations);
  }
  const double exact = 2 * kHardestAcceleration / (2 * each_side + 1);
  const double unit = std::exp2(std::floor(std::log2(exact)) - 4);
  const double step = std::ceil(exact / unit) * unit;
  return {-each_side * step + 0.0, step, std::llround(2 * each_side + 1)};
}

/// True if the fastest target that is searched for leaves a quarter of the resolution.
bool walk_shows(const SearchGrid& grid, const Extents& period) {
  const auto [lowest, highest] = grid.frequency_limits();
  const Sequence& accelerations = *grid.options.accelerations;
  const double hardest =
      std::max(std::abs(accelerations[0]), std::abs(accelerations[accelerations.count - 1]));
  const double fastest = grid.options.velocities ? std::max(-lowest, highest) : 0.5;
  const double turns =
      (fastest + hardest * std::abs(grid.chirp_per_acceleration()) * period.length) * period.length;
  return std::abs(grid.delay_per_turn()) * turns > grid.code.resolution / 4;
}

/// Chooses what the options leave open, but for the way of searching.
void complete_options(SearchGrid& grid, const Extents& period) {
  SearchOptions& options = grid.options;
  options.range_walk = !options.no_range_walk && !options.nfft;
  grid.finest_acceleration =
      1 / (std::abs(grid.chirp_per_acceleration()) * period.width * period.width);
  if (!options.accelerations)
    options.accelerations = default_accelerations(grid.finest_acceleration);
  const bool passes_faster = std::abs(grid.velocity_per_frequency()) / 2 > kFastestTarget;
  if (!options.velocities && !options.nfft && passes_faster)
    options.velocities = {-kFastestTarget, kFastestTarget};
}

double count_cells(const SearchGrid& grid, const PulseTrain& train, Range pulses) {
  const Sequence& accelerations = *grid.options.accelerations;
  const Index frequencies =
      grid.second_stage ? std::llround(1 / grid.second_stage->offset_step) : grid.nfft;
  const auto first_block = [&](Index i) {
    return (train.time(pulses.begin + i) - train.time(pulses.begin)) / grid.options.decimation;
  };
  const double all =
      independent_cells({.nfft = frequencies,
                         .pulses = pulses.size(),
                         .blocks = grid.blocks,
                         .first_block = first_block,
                         .chirps = accelerations.count,
                         .chirp_step = accelerations.step * grid.chirp_per_acceleration()},
                        grid.options.pfa);
  return std::max(1.0, all * grid.bins.count / real(grid.nfft));
}

}  // namespace

std::pair<double, double> SearchGrid::frequency_limits() const {
  if (!options.velocities) return {-HUGE_VAL, HUGE_VAL};
  const double one = options.velocities->low / velocity_per_frequency();
  const double other = options.velocities->high / velocity_per_frequency();
  return {std::min(one, other), std::max(one, other)};
}

double SearchGrid::velocity_span() const {
  const auto [lowest, highest] = frequency_limits();
  return std::min(highest - lowest, 1.0) * std::abs(velocity_per_frequency());
}

SearchGrid design_grid(const PulseTrain& train, const SearchOptions& options) {
  SearchGrid grid{.options = validated(options)};
  grid.options.coherent = train.period_length(options.coherent, 1);
  grid.sample_rate = required(train.sample_rate, train, "sample rate", "--sample-rate");
  // A mirrored spectrum is that of a negative carrier.
  grid.wavelength = (options.flip_doppler ? -kSpeedOfLight : kSpeedOfLight) /
                    required(train.carrier, train, "carrier", "--carrier");
  grid.code = scales_of_codes(train);
  const Timing timing = timing_of(train, grid.options);
  if (std::exchange(grid.options.auto_decimation, false)) {
    grid.options.decimation =
        choose_decimation(grid, train.code_length, timing.fractional ? 0 : timing.spacing);
  }
  const Index decimation = grid.options.decimation;
  grid.blocks = divide_up(train.code_length, decimation);
  if (options.velocities) check_velocities(grid);
  const Index span = timing.length / decimation + grid.blocks;
  require_fft_length(options.nfft.value_or(span), span);

  const double spread = spread_of_starts(train, timing.longest) / real(decimation);
  const Extents period{
      real(timing.length / decimation),
      timing.fractional.value_or(real(timing.spacing)) / real(decimation), spread,
      std::max(real(span), std::hypot(std::sqrt(12.0) * spread, real(grid.blocks)))};
  complete_options(grid, period);
  // One FFT that is half as long again as the period loses at most 1.7 dB between its bins.
  grid.nfft = options.nfft.value_or(span == 1 ? 1 : quick_length(1.5 * period.width));
  grid.bins = window_for(grid, 0);
  if (!options.nfft && timing.length > 0) {
    const bool walks = grid.options.range_walk && walk_shows(grid, period);
    const SearchGrid staged = with_two_stages(grid, period, train, walks);
    // One long FFT has no place for a start between its points, and with one block a pulse it only
    // repeats the same peak many times.
    const bool needed = walks || timing.fractional || (grid.blocks == 1 && period.spacing > 1);
    const bool fits = capped_product(staged.nfft, staged.second_stage->offsets) < 4 * kLongestFft;
    if (needed && !fits) require_fft_length(4 * kLongestFft, 4 * kLongestFft);
    if (needed || (fits && cost_of(staged) < cost_of(grid))) grid = staged;
  }
  grid.cells = count_cells(grid, train, timing.longest);
  grid.products = cost_of(grid);
  return grid;
}

}  // namespace gpuproc
