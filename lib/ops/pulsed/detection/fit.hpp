#pragma once

#include "ops/pulsed/detection/likelihood.hpp"
#include "ops/pulsed/detection/residual.hpp"

/// From a cell of a grid to the echo that fits the samples best.
namespace gpuproc::detect {

/// The motions that a command looks for. Frequencies hold at the period's start.
struct Motions {
  Span asked;     ///< A fit leaves these frequencies only if that explains clearly more,
  Span possible;  ///< and never leaves these.
  /// Evenly spaced pulses repeat each line at multiples of their rate. If this is set, the fit
  /// finds which repeat is true; otherwise it takes the one nearest to zero.
  bool resolves_repeats = false;
  /// In noise powers: the least that a repeat must gain over the slowest one.
  double tie = 0;
  double chirp = 0;                ///< The middle of those that are searched,
  double chirp_reach = 0;          ///< how far they go either way,
  double chirp_step = 0;           ///< and the grid's step.
  double chirp_margin = HUGE_VAL;  ///< The most by which a fit may leave them.
};

/// What is known before a fit.
struct Outlook {
  double noise = 0;     ///< For the plain response.
  double matched = 0;   ///< For the echo's own response; 0 if that is not known.
  double misfit = 0;    ///< What an earlier fit missed, as a noise power.
  double at_edges = 0;  ///< See Noise.
  /// For a new target, the samples that it may lie from its cell; 0 for one that was fitted before.
  double reach = 0;
  /// If not, what may be a second target is left in the samples.
  bool absorbs_all = false;
  /// If set, the fit gives up once its power with the plain response is found not to be enough.
  std::function<bool(double)> is_enough;
};

struct Fit {
  Echo echo;
  double power = 0;        ///< The echo's energy, as the period's filter keeps it.
  double plain_power = 0;  ///< What a filter with the plain response finds of it.
  double noise = 0;        ///< The power behind the echo's response on which the errors rest.
  /// One standard deviation of each at the period's start; 0 for a chirp that was held.
  double delay_error = 0;
  double frequency_error = 0;
  double chirp_error = 0;
  double misfit = 0;  ///< What the model misses within the pulses, as a noise power.
  bool fades = false;
  bool spares_neighbour = false;  ///< It leaves what may be a second target.
};

/// Fits delay, frequency, chirp and the receiver's response together, from `start` on.
[[nodiscard]] std::optional<Fit> fit_echo(Residual& residual, const Motions& motions, Echo start,
                                          const Outlook& outlook);

/// Fits only amplitudes, to a track as it is.
[[nodiscard]] Fit fit_amplitudes(Residual& residual, const Track& track);

}  // namespace gpuproc::detect
