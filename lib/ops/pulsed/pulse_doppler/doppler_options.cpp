#include "ops/pulsed/pulse_doppler/doppler_options.hpp"

#include "core/log.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/fft_choice.hpp"
#include "ops/pulsed/cleaning/host_pulses.hpp"
#include "ops/pulsed/detection/pulse_times.hpp"
#include "ops/pulsed/detection/scales.hpp"
#include "ops/pulsed/pulse_doppler/sweep_tables.hpp"

namespace gpuproc {
namespace {

/// Hann's window is zero at both ends, so of fewer pulses it keeps at most one.
constexpr Index kFewestUnderHann = 4;

Extent parse_cells(const std::string& text) {
  const std::vector<std::string> sides = split(lower_case(text), 'x');
  if (sides.size() != 2) throw UsageError("'{}' is not GATESxLINES, such as 8x4", text);
  const Extent cells{values::position(sides[0]), values::position(sides[1])};
  if (std::max(cells.rows, cells.columns) > CfarWindow::kMostReach) {
    throw UsageError("the limit is {} cells on each side", CfarWindow::kMostReach);
  }
  return cells;
}

double parse_independent(const std::string& text) {
  const double channels = values::real(text);
  if (channels < 1 || channels > 1e6) throw UsageError("must be from 1 to 1e6, not {}", text);
  return channels;
}

KeptProducts parse_kept(const std::string& text) {
  KeptProducts kept{.map = false};
  for (const std::string& word : split(text, ',')) {
    const Index place = values::place_among({"map", "compressed", "none", "cube"}, word);
    if (place == 2 && word != text) throw UsageError("none cannot go with anything else");
    kept = {kept.map || place == 0 || place == 3, kept.compressed || place == 1,
            kept.cube || place == 3};
  }
  return kept;
}

void require_window_in_limits(const PulseDopplerOptions& options) {
  constexpr Index kMostGuardCells = 625;  // Finding the threshold takes their cube.
  const auto [guard, train] = std::pair(*options.guard, options.train);
  if (train.rows == 0 && train.columns == 0) {
    throw UsageError(About{"train"}, "--train 0x0 leaves no cell to measure the noise in");
  }
  if (std::max(guard.rows + train.rows, guard.columns + train.columns) > CfarWindow::kMostReach) {
    throw UsageError(About{"train"}, "--guard and --train together reach at most {} cells each way",
                     CfarWindow::kMostReach);
  }
  if (const Index cells = (2 * guard.rows + 1) * (2 * guard.columns + 1); cells > kMostGuardCells) {
    throw UsageError(About{"guard"},
                     "--guard spans {} cells; the limit is {}. Wider gates need fewer", cells,
                     kMostGuardCells);
  }
}

/// Periods may have pauses between them.
double interval_of(const PulseTrain& train, Index period) {
  if (train.pulse_count == 1) return 1;
  if (const auto even = even_interval(train, {0, train.pulse_count}, period)) return *even;
  const auto spacing_before = [&](Index pulse) {
    return train.time(pulse) - train.time(pulse - 1);
  };
  Index oddest = 1;
  for (Index pulse = 2; pulse < train.pulse_count; ++pulse) {
    const auto oddness = [&](Index one) {
      return std::abs(spacing_before(one) - spacing_before(1));
    };
    if (pulse % period != 0 && oddness(pulse) > oddness(oddest)) oddest = pulse;
  }
  throw InputError(
      "the pulses of a map must be evenly spaced, but pulse {} comes {} samples after the one "
      "before, not {}; end a map there with --pulses or --coherent, or use gpuproc search",
      oddest, spacing_before(oddest), spacing_before(1));
}

/// The width of a target's peak, in gates.
double width_of_peak(const PulseTrain& train, const PulseDopplerOptions& options) {
  const std::vector<float> window = options.range_weights(train.code_length);
  const double resolution = train.sweep
                                ? resolution_of_sweeps(*train.sweep, window, train.code_length)
                                : scales_of_codes(train, window).resolution;
  return resolution / usual_gate_spacing(train.gates);
}

/// True if the peak that the first codes give together is no wider than kNarrowPeak. That of one
/// short code may be wider by chance.
bool codes_give_narrow_peak(const PulseTrain& train) {
  constexpr Index kFewestCodes = 8;  // The first may be missing, or only noise.
  const Index wanted = std::max(kFewestCodes, divide_up(kKiB, train.code_length));
  Complex128 beside{};
  double peak = 0;
  Index tried = 0;
  for_first_codes(train, [&](View<const Complex64> code) {
    if (code.size() > 0) beside = beside + inner_product(code.data + 1, code.data, code.size() - 1);
    peak += energy_of(code.data, code.size());
    return ++tried < wanted;
  });
  return std::sqrt(power(beside)) <= peak * (1 - 1 / PulseDopplerOptions::kNarrowPeak);
}

/// A target that reaches into its own training cells hides itself, so the guard covers its peak.
Extent default_guard(double gates, const PulseDopplerOptions& options) {
  constexpr Index kWidest = 16;
  const Index widest = std::clamp<Index>(CfarWindow::kMostReach - options.train.rows, 2, kWidest);
  const Extent guard{std::clamp<Index>(std::llround(gates), 2, widest), 2};
  if (guard.rows > 2)
    log::info("the code's peak is {:.3g} gates wide, so --guard is {}x2", gates, guard.rows);
  return guard;
}

void require_rising_gates(const Gates& gates) {
  const auto fall = std::ranges::adjacent_find(gates.delays, std::greater_equal());
  if (fall == gates.delays.end()) return;
  throw InputError(
      "CFAR compares neighbours, so the gates must rise, but gate {} has the range {} after {}",
      fall + 1 - gates.delays.begin(), gates.ranges[fall + 1 - gates.delays.begin()],
      gates.ranges[fall - gates.delays.begin()]);
}

}  // namespace

Json spelling_of(KeptProducts kept) {
  if (kept.map)
    return std::string("map") + (kept.compressed ? ",compressed" : "") + (kept.cube ? ",cube" : "");
  return kept.compressed ? "compressed" : "none";
}

void PulseDopplerOptions::declare(OptionTable& table) {
  table.value("coherent", "K", coherent, values::count,
              "Pulses in each map; default all, or one period of a period axis");
  table.value("nfft", "F", nfft, values::count, "Zero-pad to F Doppler bins; default K");
  table.choice<Window>("window", window, window_names(),
                       "Taper across the pulses; default hann, or rect for up to three");
  table.choice<Window>("range-window", range_window, range_window_names(),
                       "Taper over the code, or over a sweep; default rect, or hann for sweeps");
  table.choice<Mti>(
      "mti", mti,
      {{"none", Mti::none}, {"mean", Mti::mean}, {"2", Mti::two_pulses}, {"3", Mti::three_pulses}},
      "Cancel motionless echoes: by the mean pulse, or over two or three pulses");
  table.flag("flip-doppler", flip_doppler, "The receiver inverts the spectrum; mirror the map");
  table.value(
      "keep", "map,compressed,cube|none", keep, parse_kept,
      "What is stored beside the detections; default map. cube adds each channel's complex map");
  table.flag("no-fused", no_fused, "On a GPU, use cuFFT for every length").affects_values = false;
  table.section("Detection");
  table.value(
      "guard", "GATESxLINES", guard, parse_cells,
      "CFAR guard cells on each side; default 2x2, or as many gates as the compressed pulse spans");
  table.value("train", "GATESxLINES", train, parse_cells,
              "CFAR training cells on each side, beyond the guard cells; default 8x4");
  table.value("pfa", "P", pfa, values::chance,
              "The chance of a false detection in one cell; default 1e-6");
  table.value("independent-channels", "N", independent_channels, parse_independent,
              "Set the threshold for N channels with independent noise; default: as measured");
}

void PulseDopplerOptions::fit_to(const PulseTrain& pulses) {
  if (!range_window) range_window = pulses.sweep ? Window::hann : Window::rect;
  has_narrow_peak = !pulses.sweep && pulses.windows->step() == 1 && range_window == Window::rect &&
                    codes_give_narrow_peak(pulses);
  const double width = width_of_peak(pulses, *this);
  if (!guard) guard = default_guard(width, *this);
  constexpr double kLagsInPeak = 2.3;
  if (!pulses.sweep && range_window == Window::rect && width < static_cast<double>(halo()))
    lag_gates = std::max(static_cast<int>(width / kLagsInPeak), 1);
  // Codes that hop in frequency give a narrow peak together, however wide that of each is.
  if (has_narrow_peak) lag_gates = 1;
  require_window_in_limits(*this);
  if (!pulses.has_pulse_axis && !pulses.sweep) {
    log::warning(
        "the echo is taken as one pulse, which shows no Doppler shift; if it is a recording of "
        "many, pass --ipp or --pulse-starts");
  }
  const Index length = *(coherent = pulses.period_length(coherent, kHuge));
  nfft = nfft.value_or(length);
  if (std::max(*nfft, length) > kLongestFft) {
    throw UsageError(About{"nfft"}, "a map has at most {} lines; lower --coherent or --nfft",
                     kLongestFft);
  }
  if (*nfft < length) {
    throw UsageError(About{"nfft"}, "--nfft {} is too short for {} pulses", *nfft, length);
  }
  if (const Index least = mti == Mti::mean ? 2 : taps(); length < least) {
    throw UsageError(About{"mti"}, "--mti needs {} pulses in a map, not {}", least, length);
  }
  if (!window) window = length - taps() + 1 < kFewestUnderHann ? Window::rect : Window::hann;
  if (window == Window::hann && length - taps() + 1 == 2) {
    throw UsageError(About{"window"},
                     "--window hann is all zero over {} pulses; pass --window rect", length);
  }
  if (window == Window::hann && length - taps() + 1 == 3) {
    log::warning(
        "--window hann keeps one of {} pulses, so nothing can be detected; pass --window rect",
        length);
  }
  if ((range_window == Window::hann || range_window == Window::blackman) &&
      pulses.code_length == 2) {
    throw UsageError(About{"range-window"}, "--range-window {} is all zero over a tx of 2 samples",
                     range_window == Window::hann ? "hann" : "blackman");
  }
  if (pulses.sweep && capped_product(length_of(pulses.gates.delays), *nfft) >= Index{1} << 31) {
    throw UsageError(About{"coherent"},
                     "a map of sweeps has under 2^31 cells; lower --coherent or --ranges");
  }
  require_rising_gates(pulses.gates);
  interval = interval_of(pulses, length);
}

Window PulseDopplerOptions::window_over(Index pulses) const {
  const bool is_too_short = pulses < *coherent && pulses - taps() + 1 < kFewestUnderHann;
  return window == Window::hann && is_too_short ? Window::rect : *window;
}

double PulseDopplerOptions::frequency_of(Index line, const PulseTrain& pulses) const {
  const Index from_zero = line - *nfft / 2;
  return static_cast<double>(from_zero) * pulses.sample_rate.value_or(1) /
         (static_cast<double>(*nfft) * interval);
}

CfarWindow PulseDopplerOptions::cfar_window() const {
  const Index reach_lines = std::min(guard->columns + train.columns, (*nfft - 1) / 2);
  return {static_cast<int>(guard->rows), static_cast<int>(std::min(guard->columns, reach_lines)),
          static_cast<int>(guard->rows + train.rows), static_cast<int>(reach_lines), lag_gates};
}

}  // namespace gpuproc
