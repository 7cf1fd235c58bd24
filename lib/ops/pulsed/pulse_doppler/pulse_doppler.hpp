#pragma once

#include <map>
#include <mutex>

#include "kernels/pulse_doppler/surroundings.hpp"
#include "ops/operation.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"
#include "ops/pulsed/pulse_doppler/map_rules.hpp"

namespace gpuproc {

struct DetectedCell {
  Index period;
  Index gate;
  Index line;
  float snr;
  float power;
  CellsBeside beside;
  Surroundings surroundings{};
  std::vector<std::uint8_t> own_lines;  ///< The amplitudes of those, or empty if it has none.
  /// The complex values that follow its Surroundings, or for sweeps those of PointValuesKernel.
  std::vector<Complex64> values;

  // These are for sweeps.
  Range near_gates;
  std::vector<float> along_gates;  ///< The powers of those gates on its line.
  std::vector<float> along_lines;  ///< Its gate's powers on some or all of the lines.
};

/// What the row pass finds. Safe for several threads.
class DetectedCells {
 public:
  void add(std::vector<DetectedCell> cells);
  /// Removes those of `periods`, and returns them by period, gate and line.
  [[nodiscard]] std::vector<DetectedCell> take(Range periods);

  /// The energies of a period's codes, with 0 for a pulse that is not valid. They save the detector
  /// reading every code again, and are empty if they were not kept.
  void keep_energies(Index period, std::span<const double> energies);
  [[nodiscard]] std::vector<double> take_energies(Index period);

 private:
  std::mutex mutex_;
  std::vector<DetectedCell> cells_;
  std::map<Index, std::vector<double>> energies_;
};

/// What the CFAR goes by, and where it leaves the cells that pass.
struct Cfar {
  std::shared_ptr<RuleBook> rules;
  std::shared_ptr<DetectedCells> found = std::make_shared<DetectedCells>();
};

[[nodiscard]] std::shared_ptr<RuleBook> make_rule_book(const PulseTrain& train,
                                                       const PulseDopplerOptions& options);

/// The range-Doppler map of each period, and its cells that pass the CFAR. A row is a pulse, and a
/// period is made by the chunk that holds its first. `options` have been fitted to the train.
[[nodiscard]] std::unique_ptr<Computation> make_pulse_doppler(const PulseTrain& train,
                                                              PulseDopplerOptions options,
                                                              Cfar cfar,
                                                              const CleaningOptions& cleaning = {});

[[nodiscard]] Operation pulse_doppler_operation();

}  // namespace gpuproc
