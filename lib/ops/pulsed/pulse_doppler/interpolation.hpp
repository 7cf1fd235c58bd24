#pragma once

#include <array>
#include <map>

#include "ops/pulsed/detection/period.hpp"
#include "ops/pulsed/pulse_doppler/doppler_options.hpp"

namespace gpuproc::detect {

/// Where a weak target lies along one axis of a map, by the amplitudes of the cell that it was
/// found in and of the two beside that. Each place near the cell is weighted by its likelihood.
class Interpolator {
 public:
  /// The complex output of a cell that lies so far after a target, or after another cell.
  using Response = std::function<Complex128(double)>;

  struct Place {
    double offset;  ///< From the cell.
    double error;
    double gain;  ///< The share of the target's power that the cell has.
  };

  /// The other cells lie at `sides`, and the target within `reach`. Any one of the responses
  /// `to_target` may be the true one, to within this `doubt`.
  Interpolator(const std::vector<Response>& to_target, const Response& to_noise,
               std::array<double, 2> sides, double reach, double doubt);

  /// `shares` are the other cells' amplitudes over this one's.
  [[nodiscard]] Place place_of(double snr, std::array<double, 2> shares) const;

 private:
  /// What the other cells hold for a target at one offset. Their noise is what remains of it once
  /// the middle cell is known.
  struct Node {
    double offset;
    double gain;
    std::array<double, 2> shares;
    std::array<double, 2> noises;
    double common_noise;  ///< Between the parts of those that change the amplitudes.
  };

  void add_nodes(const Response& to_target, const Response& to_noise, std::array<double, 2> sides);

  double step_;
  double doubt_;
  std::vector<Node> nodes_;
};

/// The interpolators of one period's map, each made when it is first needed.
class MapInterpolators {
 public:
  /// It refers to both.
  MapInterpolators(const Period& period, const PulseDopplerOptions& options)
      : period_(period), options_(options) {}

  /// In lines.
  [[nodiscard]] const Interpolator& along_lines();
  /// In samples, for a gate that is so many from the one before it and the one after it.
  [[nodiscard]] const Interpolator& along_gates(Index before, Index after);

 private:
  const Period& period_;
  const PulseDopplerOptions& options_;
  std::optional<Interpolator> along_lines_;
  std::map<std::pair<Index, Index>, Interpolator> along_gates_;
};

}  // namespace gpuproc::detect
