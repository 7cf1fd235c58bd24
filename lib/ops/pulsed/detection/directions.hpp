#pragma once

#include "ops/pulsed/detection/channel_noise.hpp"
#include "ops/pulsed/detection/table.hpp"

namespace gpuproc::detect {

/// Finds the direction whose phases across the antennas fit an echo's channel values best. Safe for
/// several threads.
class DirectionFinder {
 public:
  /// The train has antennas. The wavelength is negative where phase grows with range. Throws
  /// UsageError if the antennas lie so far apart that the directions are too many to try.
  DirectionFinder(const PulseTrain& train, double wavelength, const ChannelNoise& noise);
  DirectionFinder(const DirectionFinder&) = delete;
  DirectionFinder& operator=(const DirectionFinder&) = delete;
  ~DirectionFinder();

  /// Fills in the row's direction and its errors, by its channel values, whose mean noise has this
  /// power.
  void find(double noise, Detection& row) const;

 private:
  class Search;
  std::unique_ptr<const Search> search_;
};

/// What a job with several channels knows of them.
struct Receivers {
  Receivers(PulseTrain all, ChannelNoise measured, bool is_mirrored);

  /// Gives `row` these values, and their direction if the antennas are known.
  void describe(std::span<const Complex128> values, double mean_noise, Detection& row) const;

  PulseTrain train;
  ChannelNoise noise;
  std::optional<DirectionFinder> directions;
};

}  // namespace gpuproc::detect
