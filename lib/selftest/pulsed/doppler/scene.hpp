#pragma once

#include "core/random.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"
#include "selftest/pulsed/doppler/cases.hpp"
#include "selftest/pulsed/doppler/exact_power.hpp"

namespace gpuproc::doppler {

constexpr double kSampleRate = 1e5;
constexpr double kWavelength = 0.25;

/// Random pulses.
struct Scene {
  static constexpr Index kDelays = 301;

  explicit Scene(const Case& of)
      : sizes(of),
        samples(of.length + kDelays - 1 + of.gates * of.gate_step),
        echo(random_samples(of.pulses * samples, 1)),
        tx(random_samples(of.pulses * of.length, 2)) {
    for (Index i = 0; i < of.gates; ++i) {
      const auto random = static_cast<Index>(RandomField(3).bits(i) % kDelays);
      delays.push_back(static_cast<double>(of.gate_step > 0 ? 3 + i * of.gate_step : random));
    }
    if (of.with_gap) echo[samples + static_cast<Index>(delays.back())].im = std::nanf("");
    if (of.with_line) add_line();
  }

  /// It lies on a bin, and the code's magnitude is even, so that no sidelobe hides the noise.
  void add_line() {
    const Index bin = sizes.nfft / 3;
    const auto length = static_cast<double>(sizes.length);
    for (Index i = 0; i < length_of(tx); ++i) {
      tx[i] = tx[i] * (1 / std::sqrt(power(tx[i])));
      const Index j = i % sizes.length;
      const Exact line =
          std::polar(1e3 / std::sqrt(length), kTurn * static_cast<double>(bin * j) / length);
      Complex64& sample = echo[i / sizes.length * samples + static_cast<Index>(delays[0]) + j];
      sample = sample +
               tx[i] * Complex64{static_cast<float>(line.real()), static_cast<float>(line.imag())};
    }
  }

  [[nodiscard]] PulseTrain train() const {
    PulseTrain made = train_of_rows(memory_source("echo", {sizes.pulses, samples}, echo),
                                    memory_source("tx", {sizes.pulses, sizes.length}, tx),
                                    make_gates(delays, 1, "ranges"));
    made.time = [apart = sizes.spacing * sizes.decimation](Index pulse) { return pulse * apart; };
    made.sample_rate = kSampleRate;
    made.carrier = 299'792'458 / kWavelength;
    if (sizes.blanked > 0) made.rx_windows = {{sizes.blanked, samples}};
    return made;
  }

  [[nodiscard]] Index rows() const { return divide_up(sizes.pulses, sizes.period) * sizes.gates; }

  [[nodiscard]] std::vector<Index> valid_pulses(Index row) const {
    const Range all = piece({0, sizes.pulses}, sizes.period, row / sizes.gates);
    std::vector<Index> valid;
    for (Index pulse = all.begin; pulse < all.end; ++pulse) {
      if (!sizes.with_gap || pulse != 1) valid.push_back(pulse);
    }
    return valid;
  }

  /// Adds a pulse's decimated products to `blocks`, and returns the energy of the code in them.
  double add_products(Index row, Index pulse, Exact* blocks) const {
    const Index start = pulse * samples + static_cast<Index>(delays[row % sizes.gates]);
    double energy = 0;
    for (Index j = 0; j < sizes.length; ++j) {
      if (start + j < pulse * samples + sizes.blanked) continue;
      const Exact code = exact(tx[pulse * sizes.length + j]);
      blocks[j / sizes.decimation] += exact(echo[start + j]) * std::conj(code);
      energy += (code * std::conj(code)).real();
    }
    return energy;
  }

  Case sizes;
  Index samples;
  std::vector<Complex64> echo;
  std::vector<Complex64> tx;
  std::vector<double> delays;
};

}  // namespace gpuproc::doppler
