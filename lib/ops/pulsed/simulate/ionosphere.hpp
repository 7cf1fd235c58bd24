#pragma once

#include <functional>

#include "ops/pulsed/inputs/pulse_train.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// What the user says of a simulated ionosphere. Whatever is unset follows from the radar.
struct IonosphereOptions {
  bool wanted = false;
  std::optional<double> peak;   ///< In range units.
  std::optional<double> scale;  ///< The scale height, likewise.
  std::optional<double> snr_db;
  std::optional<double> line;   ///< Hz from the ion line's middle to each of its shoulders.
  std::optional<double> drift;  ///< m/s, positive receding.

  void declare(OptionTable& table);
  /// Throws UsageError if it is described but not wanted, or if it does not fit the radar.
  void complete(const Gates& gates, Index code_length, double sample_rate);
};

/// Incoherent scatter from every delay within the gates, independent from pulse to pulse. Its power
/// is a Chapman layer, level within each gate. Its spectrum is two Gaussians, shifted by the drift.
class Ionosphere {
 public:
  struct Radar {
    Index code_length;
    double sample_rate;
    double wavelength;
    double noise_power;
    Index seed;
  };
  /// The options are complete.
  Ionosphere(const IonosphereOptions& options, const Gates& gates, const Radar& radar);

  /// The samples from a pulse's start that have its echo.
  [[nodiscard]] Range reach() const { return {edges_.front(), edges_.back() + radar_.code_length}; }
  /// Adds that echo to `out`, which holds the samples `some` from the pulse's start.
  void add_echo(Index pulse, const std::vector<Complex64>& code, Range some, Complex64* out) const;

  /// The ACF of one sample of delay is its gate's power times correlation(lag).
  [[nodiscard]] double power(Index gate) const { return powers_[gate]; }
  [[nodiscard]] Complex128 correlation(Index lag) const;

 private:
  Radar radar_;
  std::vector<Index> edges_;
  std::vector<double> powers_;
  double shoulder_;  // In cycles per sample, as the shift is.
  double shift_;
};

}  // namespace gpuproc
