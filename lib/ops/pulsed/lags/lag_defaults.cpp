#include "ops/pulsed/lags/lag_defaults.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "ops/pulsed/cleaning/host_pulses.hpp"
#include "ops/pulsed/cleaning/survey.hpp"

namespace gpuproc {
namespace {

/// Calls visit(code) for the first valid codes, until that returns false.
void for_some_codes(const PulseTrain& train,
                    const std::function<bool(View<const Complex64>)>& visit) {
  constexpr Index kCodes = 32;
  constexpr Index kMostTried = 4096;
  Index valid = 0;
  Index tried = 0;
  for_first_codes(train, [&](View<const Complex64> code) {
    if (code.size() > 0 && (!visit(code) || ++valid == kCodes)) return false;
    return ++tried < kMostTried;
  });
}

/// The downsampled times at which the transmitter is on.
Stretches times_of_transmission(const PulseTrain& train, Index downsample) {
  std::vector<double> powers(train.code_length);
  for_some_codes(train, [&powers](View<const Complex64> code) {
    for (Index j = 0; j < code.size(); ++j) powers[j] += power(widened(code[j]));
    return true;
  });
  // A recorded code has noise in its pauses. In a code without long pauses, weak samples count.
  const double weak = std::ranges::max(powers) / 100;
  const Index weak_count = std::ranges::count_if(powers, [weak](double x) { return x < weak; });
  const double off = 2 * weak_count > train.code_length ? weak : 0;
  Stretches on;
  for (Index j = 0; j < train.code_length; ++j) {
    if (powers[j] <= off) continue;
    const Index time = (train.places.tx_offset + j) / downsample;
    if (on.empty() || on.back().end < time) on.push_back({time, time});
    on.back().end = time + 1;
  }
  return on;
}

/// Ascending lags as few runs.
std::vector<LagRun> as_runs(const std::vector<Index>& lags, Index downsample) {
  std::vector<LagRun> runs;
  for (Index first = 0, last = 0; first < length_of(lags); first = ++last) {
    const Index step = first + 1 < length_of(lags) ? lags[first + 1] - lags[first] : 0;
    while (last + 1 < length_of(lags) && lags[last + 1] - lags[last] == step) ++last;
    runs.push_back({{lags[first], lags[last] + 1}, last > first ? step : downsample});
  }
  return runs;
}

/// What scatter of 1 at every delay adds to a product, over the code's mean power; and the size
/// that this has for a random code.
struct UniformResponse {
  Complex128 value{};
  double typical = 0;

  UniformResponse(View<const Complex64> code, Index lag, double mean_power) {
    for (Index j = 0; j + lag < code.size(); ++j) {
      const Complex128 product = conj(widened(code[j])) * widened(code[j + lag]) * (1 / mean_power);
      value = value + product;
      typical += power(product);
    }
    typical = std::sqrt(typical);
  }
};

}  // namespace

std::vector<LagRun> lags_of_codes(const PulseTrain& train, Index downsample) {
  constexpr Index kMostSubPulses = 1024;
  const Stretches on = times_of_transmission(train, downsample);
  if (on.empty() || length_of(on) > kMostSubPulses) return {};
  const Range all{1, divide_up(train.code_length, downsample)};
  std::vector<Range> spans;
  for (const Range first : on) {
    for (const Range second : on) {
      const Range span = intersect(all, {second.begin - first.end + 1, second.end - first.begin});
      if (!span.empty()) spans.push_back(span);
    }
  }
  const Stretches present = merged(std::move(spans));
  if (samples_in(present) == all.size()) return {};
  std::vector<Index> lags;
  for (const Range span : present) {
    for (Index lag = span.begin; lag < span.end; ++lag) lags.push_back(lag * downsample);
  }
  return as_runs(lags, downsample);
}

bool codes_vary_at(const PulseTrain& train, const std::vector<LagRun>& lags) {
  if (train.has_one_code || lags.back().samples.end > train.code_length) return false;
  struct Doubtful {
    Index lag;
    std::optional<Complex128> first_value;
  };
  std::vector<Doubtful> doubtful;
  for (const LagRun& run : lags) {
    for (Index lag = run.samples.begin; lag < run.samples.end; lag += run.step.value_or(1)) {
      doubtful.push_back({lag});
    }
  }
  for_some_codes(train, [&doubtful](View<const Complex64> code) {
    const double mean_power = sums_in(code).energy / static_cast<double>(code.size());
    std::vector<Doubtful> left;
    for (Doubtful one : doubtful) {
      const UniformResponse response(code, one.lag, mean_power);
      one.first_value = one.first_value.value_or(response.value);
      // The noise of a recorded code stays well under this.
      const double least = 0.2 * response.typical;
      if (power(response.value - *one.first_value) <= least * least) left.push_back(one);
    }
    doubtful = std::move(left);
    return !doubtful.empty();
  });
  return doubtful.empty();
}

Index farthest_scatter(const PulseTrain& train, Index downsample) {
  constexpr Index kCell = 32 * kKiB;
  // A row may last far longer than any scatter does, and the work grows with it.
  const Index most = capped_product(16, std::ranges::max(train.gates.delays) + train.code_length);
  const Range delays = intersect(common_delays(train), {0, most});
  Index end = 0;
  ThreadPool alone(1);
  for (Index cell = divide_up(delays.size(), kCell) - 1; cell >= 0 && end == 0; --cell) {
    const Range some = piece(delays, kCell, cell);
    // A pulse that is heard for longer than the others must not set the end for all.
    std::vector<Index> ends;
    Survey{.cells = {some}, .pulses = 8}.look(
        train, alone, [&](Index, Index, View<const Complex64> z) {
          Index heard = z.size();
          while (heard > 0 && is_zero(finite_or_zero(z[heard - 1]))) --heard;
          if (heard > 0) ends.push_back(some.begin + heard);
        });
    std::ranges::sort(ends);
    if (!ends.empty()) end = ends[ends.size() / 2];
  }
  const Index offset = train.places.tx_offset;
  const Index last =
      (offset + end) / downsample - divide_up(offset + train.code_length, downsample);
  return std::max<Index>(0, last - 2) * downsample;
}

}  // namespace gpuproc
