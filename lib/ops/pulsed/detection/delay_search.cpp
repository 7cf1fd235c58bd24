#include "ops/pulsed/detection/delay_search.hpp"

namespace gpuproc::detect {

Match Match::of(const Complex128* sums, const Complex128* overlaps, Index lags, Index response,
                double delay) {
  const Taps taps = taps_of(response, delay);
  const Complex128* sum = sums + taps.first;
  const Complex128* row = overlaps + taps.first * (lags + 1);
  Match found;
  for (Index k = 0; k < kTaps; ++k, row += lags) {
    const double weight = taps.weights[k];
    if (weight == 0) continue;
    found.sum = found.sum + sum[k] * weight;
    double before = 0;
    for (Index m = 0; m < k; ++m) before += row[m].re * taps.weights[m];
    found.energy += weight * (2 * before + row[k].re * weight);
  }
  return found;
}

Span delays_near(const Waveform& waveform, double delay) {
  const double reach = 2 + waveform.resolution;
  return {delay - reach, delay + reach};
}

Arrival find_arrival(const Waveform& waveform, const std::function<double(Arrival)>& merit,
                     Arrival start) {
  constexpr double kLeastGain = 2;  // The best of all responses gains this much by chance.
  const auto score = [](double its_merit, Index response) {
    return its_merit - (response == kPlainResponse ? 0 : kLeastGain);
  };
  const auto best_delay = [&](Index response) {
    return summit_near(
        [&](double delay) {
          return merit({response, delay});
        },
        start.delay, 0.3, delays_near(waveform, start.delay));
  };
  // A chirp is not held from sample to sample, and the corners of that response would only draw it
  // along its ridge to a whole delay.
  const bool may_share = waveform.coupling == 0;
  Node best = best_delay(start.response);
  start.delay = best.at;
  // The responses put the delay in nearly the same place, so only the best few are fitted anew.
  std::vector<std::pair<double, Index>> ranked;
  ranked.reserve(response_count());
  for (Index response = 0; response < response_count(); ++response)
    ranked.emplace_back(-score(merit({response, start.delay}), response), response);
  std::ranges::sort(ranked);
  for (const Index response : {ranked[0].second, ranked[1].second, kSharingResponse}) {
    if (response == start.response || (response == kSharingResponse && !may_share)) continue;
    const Node tried = best_delay(response);
    if (!(score(tried.merit, response) > score(best.merit, start.response))) continue;
    best = tried;
    start.response = response;
  }
  return {start.response, best.at};
}

double deviation_of_delay(const Waveform& waveform, const Merit& merit, double delay) {
  const Node summit{delay, merit(delay)};
  const double guess = 0.3 * std::sqrt(waveform.resolution / std::max(summit.merit, 1.0));
  return one_sigma(beliefs_of(nodes_around(merit, summit, guess, delays_near(waveform, delay))),
                   delay);
}

}  // namespace gpuproc::detect
