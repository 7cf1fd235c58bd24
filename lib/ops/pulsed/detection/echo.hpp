#pragma once

#include <span>

#include "ops/pulsed/detection/receiver.hpp"
#include "ops/pulsed/detection/track.hpp"

namespace gpuproc::detect {

/// The model of what one target adds to a period's samples: each code, delayed and turned as the
/// track says, seen through the receiver.
struct Echo {
  /// A correction has this many taps on either side of the delay.
  static constexpr Index kCorrectionReach = 8;
  /// No echo reaches farther than this before its delay, or beyond its code.
  static constexpr Index kSkirt = kHalfTaps + kCorrectionReach;

  /// The samples of its replicas before the code's first.
  [[nodiscard]] Index skirt() const { return correction.empty() ? kHalfTaps : kSkirt; }

  Track track;
  Index response = kPlainResponse;
  /// What the true filters add to the response; empty if the samples show nothing.
  std::vector<Complex128> correction;
  double stretch = 0;  ///< The samples by which its delay grows within a pulse.
  /// One for all pulses, or one for each if the target fades.
  std::vector<Complex128> amplitudes{{1, 0}};
};

/// An echo's samples in each pulse, for an amplitude of 1.
class Replicas {
 public:
  struct Replica {
    Index first;                   ///< The delay of its first sample.
    std::span<Complex64> samples;  ///< They last until the next call.
    Complex128 phase;              ///< Multiplies them all.
  };

  /// It refers to both.
  Replicas(const Period& period, const Echo& echo);

  [[nodiscard]] Replica of(Index pulse);

 private:
  /// A pulse's code, this `fraction` of a sample late.
  void shape(Index pulse, double fraction, std::vector<Complex64>& out);

  /// Where codes continue, each sample belongs to one replica, so that their energies add up.
  void cut_at_neighbours(Index pulse);

  const Period& period_;
  const Echo& echo_;
  Index skirt_;
  Index node_ = -1;  // With one code, `nodes_` holds its shapes at this node and the next.
  std::array<std::vector<Complex64>, 2> nodes_;
  std::vector<Complex64> turned_;
  std::vector<Complex64> shaped_;  // With the few more values that convolve() writes.
  std::vector<Complex64> sent_;    // From two skirts before the code on.
  PhaseRamp ramp_;
};

}  // namespace gpuproc::detect
