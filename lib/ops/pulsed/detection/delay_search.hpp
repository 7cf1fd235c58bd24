#pragma once

#include "ops/pulsed/detection/likelihood.hpp"
#include "ops/pulsed/detection/receiver.hpp"
#include "ops/pulsed/detection/waveform.hpp"

/// Finds an echo's delay between the samples, and the receiver's response, from its correlations
/// with the code at whole delays. Those may come from the samples or from a map.
namespace gpuproc::detect {

/// What some correlations hold of an echo of amplitude 1, and that echo's energy in them.
struct Match {
  /// `overlaps` is (lags, lags): what the sum at each lag would be for an echo at each. The `delay`
  /// counts from the first lag, and must leave room for the response's taps.
  [[nodiscard]] static Match of(const Complex128* sums, const Complex128* overlaps, Index lags,
                                Index response, double delay);
  [[nodiscard]] double power() const { return energy > 0 ? gpuproc::power(sum) / energy : 0; }

  Complex128 sum{};
  double energy = 0;
};

struct Arrival {
  Index response;
  double delay;
};

/// The delays that a fit tries from this one.
[[nodiscard]] Span delays_near(const Waveform& waveform, double delay);

/// The likeliest arrival near `start`.
[[nodiscard]] Arrival find_arrival(const Waveform& waveform,
                                   const std::function<double(Arrival)>& merit, Arrival start);

/// One standard deviation of a `delay` at which the merit is greatest.
[[nodiscard]] double deviation_of_delay(const Waveform& waveform, const Merit& merit, double delay);

}  // namespace gpuproc::detect
