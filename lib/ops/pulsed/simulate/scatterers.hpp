#pragma once

#include "core/random.hpp"
#include "ops/pulsed/simulate/echo.hpp"

namespace gpuproc {

/// The streams of random numbers that a scene's seed gives. Each line has one, from kFirstLine on.
enum RandomStream : Index {
  kPhaseNoise = -4,
  kClutterMotion,
  kFading,
  kClutter,
  kNoise,
  kCode,
  kFirstLine
};

/// The delay of `range`, in samples. Throws UsageError unless an echo from there fits the
/// recording.
[[nodiscard]] double simulated_delay(const EchoScene& scene, double range);

/// What a scene's radar sends.
class SimulatedCodes {
 public:
  explicit SimulatedCodes(const EchoScene& scene);

  [[nodiscard]] Complex64 operator()(Index pulse, Index sample) const;

 private:
  Index length_;
  Index baud_;
  RandomField phases_;
  std::vector<Complex64> chirp_;  // Centred on zero frequency; empty without a chirp.
};

/// The echoes of a scene's targets, lines and clutter.
class Scatterers {
 public:
  Scatterers(const EchoScene& scene, Index channel);

  /// Adds them to these `elements` of the recording, which count row after row.
  void add(Range elements, Complex64* out) const;

 private:
  /// A copy of the code, delayed and turned by frequency * t + chirp * t² cycles.
  struct Scatterer {
    enum class Kind { target, line, clutter };

    Kind kind;
    double delay = 0;
    double amplitude = 0;
    double frequency = 0;
    double chirp = 0;
    double phase = 0;  ///< In cycles.

    [[nodiscard]] double cycles(double time) const { return (frequency + chirp * time) * time; }
  };

  /// Where a sample of the recording meets a scatterer's echo.
  struct Meeting {
    double delay;
    double cycles;
  };

  [[nodiscard]] bool walks(const Scatterer& scatterer) const {
    return scatterer.kind == Scatterer::Kind::target && !scene_.no_range_walk;
  }
  [[nodiscard]] Meeting meeting(const Scatterer& scatterer, Index pulse, double sample) const;
  /// The factor by which a scatterer's echo differs from pulse to pulse.
  [[nodiscard]] Complex128 gain(Index number, Index pulse) const;
  /// The code as the receiver samples it, this many samples after its start.
  [[nodiscard]] Complex64 sampled(Index pulse, double place) const;
  void add_sweep(Index number, Index pulse, Range elements, Complex64* out) const;
  void add_pulse(Index number, Index pulse, Range elements, Complex64* out) const;

  EchoScene scene_;
  SimulatedCodes codes_;
  Index row_;
  std::vector<Scatterer> all_;
};

}  // namespace gpuproc
