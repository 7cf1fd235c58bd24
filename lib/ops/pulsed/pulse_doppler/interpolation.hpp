#pragma once

#include <array>
#include <map>

#include "ops/pulsed/detection/period.hpp"
#include "ops/pulsed/pulse_doppler/doppler_options.hpp"

namespace gpuproc::detect {

/// How a map responds along one of its axes.
struct MapResponses {
  /// The complex output of a cell that lies so far after a target, or after another cell.
  using Response = std::function<Complex128(double)>;

  std::vector<Response> to_target;  ///< Any one of them may be the true one.
  Response to_noise;
  double reach;  ///< The farthest that a target lies from its strongest cell.
};

/// In lines.
[[nodiscard]] MapResponses line_responses(const Period& period, const PulseDopplerOptions& options);
/// In samples, for the first so many `receivers`, and cells up to `farthest` from a target's own.
/// Where the codes differ, it is the mean for so many `codes` from all over the period.
[[nodiscard]] MapResponses gate_responses(const Period& period, const PulseDopplerOptions& options,
                                          Index receivers, Index farthest, Index codes = 1);

/// Where a target lies along one axis of a map, by the amplitudes of the cell that it was found in
/// and of the two beside that. Each place near the cell is weighted by its likelihood.
class Interpolator {
 public:
  using Response = MapResponses::Response;

  struct Detail {
    Index nodes_each_side;
    double doubt;  ///< The responses' error, as a share of the peak.
  };

  struct Place {
    double offset;  ///< From the cell.
    double error;
    double gain;     ///< The share of the target's power that the cell has.
    Index response;  ///< The likeliest one.
  };

  /// The other cells lie at `sides`.
  Interpolator(const MapResponses& responses, std::array<double, 2> sides, Detail detail);

  /// `shares` are the other cells' amplitudes over this one's.
  [[nodiscard]] Place place_of(double snr, std::array<double, 2> shares) const;

 private:
  /// What the other cells hold for a target at one offset. Their noise is what remains of it once
  /// the middle cell is known.
  struct Node {
    Index response;
    double offset;
    double gain;
    std::array<double, 2> shares;
    std::array<double, 2> noises;
    double common_noise;  ///< Between the parts of those that change the amplitudes.
  };

  void add_nodes(const MapResponses& responses, Index response, std::array<double, 2> sides);

  Detail detail_;
  double step_;
  std::vector<Node> nodes_;
};

/// A map is compressed for a target at rest. This is what it makes of one whose phase turns within
/// the code.
struct Mismatch {
  /// So many turns cost under 1 dB.
  static constexpr double kMostTurns = 0.25;

  double shift;  ///< The samples by which its peak is late, if the code sweeps in frequency.
  double gain;   ///< The share of its power that the peak has.
};

/// What places the cells of one period's map. Each part is made when it is first needed.
class MapInterpolators {
 public:
  /// It refers to both.
  MapInterpolators(const Period& period, const PulseDopplerOptions& options)
      : period_(period), options_(options) {}

  /// In lines.
  [[nodiscard]] const Interpolator& along_lines();
  /// In samples, for a gate that is so many from the one before it and the one after it.
  [[nodiscard]] const Interpolator& along_gates(Index before, Index after);
  /// For a frequency in turns a sample.
  [[nodiscard]] Mismatch mismatch_at(double frequency);

 private:
  const Period& period_;
  const PulseDopplerOptions& options_;
  std::optional<Interpolator> along_lines_;
  std::map<std::pair<Index, Index>, Interpolator> along_gates_;
  std::optional<Mismatch> mismatch_;
};

}  // namespace gpuproc::detect
