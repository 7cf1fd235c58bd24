#include "ops/pulsed/pulse_doppler/map_rules.hpp"

#include <bit>
#include <cmath>
#include <mutex>
#include <numbers>
#include <numeric>

#include "core/forks.hpp"

namespace gpuproc {
namespace {

using Number = WindowSide::Number;

std::mutex thresholds_mutex;
[[maybe_unused]] const bool thresholds_survive_forks = keep_free_across_forks(thresholds_mutex);

/// The canceller's taps, correlated with themselves at 0, 1 and 2 pulses.
std::array<double, 3> tap_correlation(int taps) {
  return taps == 3   ? std::array{6.0, -4.0, 1.0}
         : taps == 2 ? std::array{2.0, -1.0, 0.0}
                     : std::array{1.0, 0.0, 0.0};
}

/// The correlation of the noise in lines 0, 1, 2, ... apart: the transform of the squared weights.
std::vector<Number> line_correlation(const std::vector<float>& weights, Index nfft, Index count) {
  std::vector<Number> sums(count);
  for (Index pulse = 0; pulse < length_of(weights); ++pulse) {
    const Number turn = std::polar(
        1.0, -2 * std::numbers::pi * static_cast<double>(pulse) / static_cast<double>(nfft));
    Number term = double{weights[pulse]} * weights[pulse];
    for (Number& sum : sums) sum += std::exchange(term, term * turn);
  }
  const double total = sums.front().real();
  for (Number& sum : sums) sum /= total;
  return sums;
}

/// Uneven gates then need few thresholds. Spacings up to 16 stay exact.
Index roughly(Index spacing) {
  const int dropped =
      std::max(0, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(spacing))) - 4);
  return spacing >> dropped << dropped;
}

/// A threshold takes longer to find than a small job, and most jobs of one process need the same.
/// The key has all the numbers on which it rests.
float remembered(const std::vector<double>& key, const std::function<float()>& find) {
  constexpr std::size_t kMostKept = 512;
  static std::map<std::vector<double>, float> thresholds;
  std::unique_lock lock(thresholds_mutex);
  if (const auto known = thresholds.find(key); known != thresholds.end()) return known->second;
  lock.unlock();
  const float found = find();
  lock.lock();
  if (thresholds.size() == kMostKept) thresholds.clear();
  return thresholds[key] = found;
}

}  // namespace

std::vector<float> pulse_weights(std::span<const char> valid, const PulseDopplerOptions& options) {
  std::vector<float> weights(*options.coherent);
  const int taps = options.taps();
  const Index outputs = length_of(valid) - taps + 1;
  const std::vector<float> window = window_weights(options.window_over(length_of(valid)), outputs);
  double energy = 0;
  for (Index i = 0; i < outputs; ++i) {
    // An output that lacked one of its pulses would let the clutter through.
    if (std::ranges::count(valid.subspan(i, taps), 0) > 0) continue;
    weights[i] = window.empty() ? 1 : window[i];
    energy += double{weights[i]} * weights[i];
  }
  const double gain = std::sqrt(energy * tap_correlation(taps)[0]);
  for (float& weight : weights) weight = energy > 0 ? static_cast<float>(weight / gain) : 0;
  return weights;
}

MapRules::MapRules(std::span<const char> valid, std::shared_ptr<const GateCorrelation> correlation,
                   const PulseDopplerOptions& options, const Gates& gates)
    : weights(pulse_weights(valid, options)),
      shares(*options.coherent),
      lifts(*options.nfft, 1),
      options_(options),
      delays_(gates.delays),
      valid_(valid.begin(), valid.end()),
      correlation_(std::move(correlation)),
      window_(options.cfar_window()) {
  if (std::ranges::max(weights) == 0) return;
  const auto count = static_cast<float>(length_of(valid) - std::ranges::count(valid, 0));
  for (Index i = 0; i < length_of(valid); ++i) shares[i] = valid[i] != 0 ? 1 / count : 0;

  const Index reach = window_.reach_lines;
  const Index distances = std::min(*options.nfft, std::max<Index>(2 * reach + 1, 2));
  line_correlation_ = line_correlation(weights, *options.nfft, distances);
  lines_.emplace(line_correlation_, reach, reach, window_.guard_lines);
  if (options.mti != Mti::none) find_lifts();
  is_flat_ = *options.nfft > 1 && std::ranges::count(weights, 0.0F) + 1 == length_of(weights);
}

/// A canceller leaves less noise near zero frequency, so a line's own noise differs from that of
/// its training cells. In the notch the threshold is at most halved, so that what is left of the
/// clutter there stays below it.
void MapRules::find_lifts() {
  const Index nfft = *options_.nfft;
  const Index reach = window_.reach_lines;
  const auto angle_of = [nfft](Index line) {
    const Index bin = line - nfft / 2;
    return 2 * std::numbers::pi * static_cast<double>(bin) / static_cast<double>(nfft);
  };
  std::array<double, 3> terms = tap_correlation(options_.taps());
  for (Index lag = 0; lag < 3; ++lag) {
    const Index overlap = std::max<Index>(0, length_of(weights) - lag);
    terms[lag] *= std::inner_product(weights.begin(), weights.begin() + overlap,
                                     weights.end() - overlap, 0.0);
  }
  const double share = options_.mti == Mti::mean ? std::ranges::max(shares) : 0;
  const Index near_zero =
      4 * divide_up(nfft, length_of(weights));  // The mean takes nothing beyond.
  std::vector<double> noise(nfft);
  for (Index line = 0; line < nfft; ++line) {
    const double angle = angle_of(line);
    noise[line] = terms[0] + 2 * terms[1] * std::cos(angle) + 2 * terms[2] * std::cos(2 * angle);
    if (share == 0 || std::abs(line - nfft / 2) > near_zero) continue;
    Number sum;
    for (Index i = 0; i < length_of(weights); ++i)
      sum += double{weights[i]} * std::polar(1.0, angle * static_cast<double>(i));
    noise[line] -= share * std::norm(sum);
  }
  const double cells = cells_with(window_.reach_gates, window_.reach_gates);
  for (Index line = 0; line < nfft; ++line) {
    double sum = 0;
    for (Index j = -reach; j <= reach; ++j) {
      const Index guarded = std::abs(j) <= window_.guard_lines ? 2 * window_.guard_gates + 1 : 0;
      sum += noise[(line + j + nfft) % nfft] *
             static_cast<double>(2 * window_.reach_gates + 1 - guarded);
    }
    if (sum > 0) lifts[line] = static_cast<float>(std::max(0.5, noise[line] * cells / sum));
  }
}

float MapRules::cells_with(Index before, Index after) const {
  const Index guard = window_.guard_gates;
  return static_cast<float>((before + after + 1) * (2 * window_.reach_lines + 1) -
                            (std::min(before, guard) + std::min(after, guard) + 1) *
                                (2 * window_.guard_lines + 1));
}

float MapRules::threshold_for(Index before, Index after, Index spacing) {
  if (is_flat_) return HUGE_VALF;
  if (before > after) std::swap(before, after);
  if (const auto known = thresholds_.find({before, after, spacing}); known != thresholds_.end()) {
    return known->second;
  }
  float threshold = HUGE_VALF;
  const Index reach = window_.reach_gates;
  if (cells_with(before, after) > 0 && before > 0 && before < reach && after == reach) {
    // Near an edge, it is close to linear in 1 over the number of cells.
    const auto place = [&](Index gates) { return 1 / cells_with(gates, reach); };
    threshold = std::lerp(threshold_for(0, reach, spacing), threshold_for(reach, reach, spacing),
                          (place(before) - place(0)) / (place(reach) - place(0)));
  } else if (cells_with(before, after) > 0) {
    const Index distances = std::max(before + after + 1, std::min<Index>(2, length_of(delays_)));
    const std::vector<Number> correlation = correlation_->of(spacing, distances);
    const std::optional<double> channels = options_.independent_channels;
    const auto find = [&] {
      const WindowSide gates(correlation, before, after, window_.guard_gates);
      return static_cast<float>(channels ? cfar_threshold(gates, *lines_, options_.pfa, *channels)
                                         : cfar_threshold(gates, *lines_, options_.pfa));
    };
    std::vector<double> key{options_.pfa, channels.value_or(0)};
    for (const Index number : Shape{before, after, window_.guard_gates, window_.reach_lines,
                                    window_.guard_lines, distances})
      key.push_back(static_cast<double>(number));
    for (const auto* side : {&correlation, &std::as_const(line_correlation_)}) {
      for (const Number value : *side) key.insert(key.end(), {value.real(), value.imag()});
    }
    threshold = remembered(key, find);
  }
  return thresholds_[{before, after, spacing}] = threshold;
}

void MapRules::write(Range gates, std::span<const float> scales, GateRule* rules) {
  if (scales.empty() && gates == plain_gates_) {
    std::ranges::copy(plain_rules_, rules);
    return;
  }
  const auto has_data = [&](Index i) {
    return lines_ && i >= 0 && i < gates.size() && (scales.empty() || !std::isnan(scales[i]));
  };
  const Index halo = options_.halo();
  Range run;  // These neighbouring gates all have data.
  for (Index i = 0; i < gates.size(); ++i) {
    rules[i] = {.scale = NAN};
    if (!has_data(i)) continue;
    if (i >= run.end) run = {i, i};
    while (has_data(run.end)) ++run.end;
    const Index before = std::min(i - run.begin, halo);
    const Index after = std::min(run.end - 1 - i, halo);
    rules[i] = {.scale = scales.empty() ? 1 : scales[i],
                .before = static_cast<std::int16_t>(before),
                .after = static_cast<std::int16_t>(after)};
    // A gate whose window the tile cuts short is tested in another tile.
    if ((gates.begin > 0 && i < halo) ||
        (gates.end < length_of(delays_) && i + halo >= gates.size()))
      continue;
    const Index span = delays_[gates.begin + i + after] - delays_[gates.begin + i - before];
    const Index steps = std::max<Index>(before + after, 1);
    const Index reach = window_.reach_gates;
    rules[i].cells = cells_with(std::min(before, reach), std::min(after, reach));
    rules[i].threshold = threshold_for(std::min(before, reach), std::min(after, reach),
                                       roughly(std::max<Index>(1, (span + steps / 2) / steps)));
  }
  if (!scales.empty()) return;
  plain_gates_ = gates;
  plain_rules_.assign(rules, rules + gates.size());
}

}  // namespace gpuproc
