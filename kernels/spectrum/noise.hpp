#pragma once

#include <cmath>
#include <limits>

#include "core/view.hpp"
#include "kernels/common/team.hpp"
#include "kernels/spectrum/kernel.hpp"

namespace gpuproc {

/// Makes a period's noise spectrum from the sums of some gates that hold only noise. A *look* is
/// one independent power.
struct NoiseSpectrumKernel {
  /// Neighbouring bins are averaged until they have so many looks, which leave an error of 5%.
  static constexpr double kEnoughLooks = 400;

  View<const double, 2> sums;  ///< (gates, bins in the FFT's order)
  KeptBins kept;
  Index pulses;              ///< With none, the noise is NaN and the sums are not read.
  const Index* gate_pulses;  ///< If set, takes the place of `pulses` in each gate.
  /// How many code lengths the gates' samples fill, counting each sample once.
  double code_lengths;
  /// The share of neighbouring bins that are independent; zero-padding and a taper lower it.
  double independent_share;
  View<double> levels;  ///< Scratch, for each bin.
  View<double> before;  ///< Scratch: the sum of the levels before each bin, and of all.
  float* noise;

  [[nodiscard]] Extent cells() const { return {1, 1}; }
  [[nodiscard]] Index cell_work() const { return sums.size() + 8 * kept.nfft; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index /*row*/, Index /*column*/, const Team& team) const {
    Index most = gate_pulses == nullptr ? pulses : 0;
    for (Index gate = 0; pulses > 0 && gate_pulses != nullptr && gate < sums.shape[0]; ++gate) {
      most = std::max(most, gate_pulses[gate]);
    }
    if (most == 0) {
      team.each({0, kept.count},
                [&](Index i) { noise[i] = std::numeric_limits<float>::quiet_NaN(); });
      return;
    }
    const auto looks = static_cast<double>(most);
    // Noise alone hardly ever puts a gate so far above the others. Gates that each have another
    // part of the code cannot be compared.
    const double limit = code_lengths < 1 ? 0 : ::exp(7 / ::sqrt(looks));
    team.each({0, kept.nfft}, [&](Index bin) { levels[bin] = level_of(bin, limit); });
    if (team.leads()) before[0] = 0;
    team.sync();
    team.scan(
        Range{0, kept.nfft}, 0.0, [](double a, double b) { return a + b; },
        [&](Index bin) { return levels[bin]; },
        [&](Index bin, double sum) { before[bin + 1] = sum; });
    team.sync();
    team.each({0, kept.count}, [&](Index frequency) {
      double sum = 0;
      for (Index i = 0; i < kept.width; ++i) {
        sum += smoothed(kept.fft_index(frequency * kept.width + i), looks);
      }
      noise[frequency] = static_cast<float>(sum / static_cast<double>(kept.width));
    });
  }

  template <class Visit>
  GPUPROC_HOST_DEVICE void for_each_power(Index bin, const Visit& visit) const {
    for (Index gate = 0; gate < sums.shape[0]; ++gate) {
      const Index count = gate_pulses != nullptr ? gate_pulses[gate] : pulses;
      if (count > 0) visit(sums[gate][bin] / static_cast<double>(count));
    }
  }

  /// The mean over the gates, but for any that a passing target lifts over `limit` times their
  /// harmonic mean, which it hardly moves. A limit of 0 keeps all.
  [[nodiscard]] GPUPROC_HOST_DEVICE double level_of(Index bin, double limit) const {
    double gates = 0;
    double inverses = 0;
    for_each_power(bin, [&](double value) {
      ++gates;
      inverses += 1 / value;
    });
    double sum = 0;
    double count = 0;
    for_each_power(bin, [&](double value) {
      if (limit > 0 && value * inverses > limit * gates) return;
      sum += value;
      ++count;
    });
    return sum / count;
  }

  /// The mean over the widest neighbourhood that agrees with all narrower ones, so that a filter's
  /// edge and a line of interference stay sharp.
  [[nodiscard]] GPUPROC_HOST_DEVICE double smoothed(Index bin, double pulse_looks) const {
    double mean = levels[bin];
    double looks = pulse_looks * ::fmax(code_lengths, 1.0);
    double lowest = 0;
    double highest = std::numeric_limits<double>::infinity();
    for (Index reach = 1; looks < kEnoughLooks && 2 * reach < kept.nfft; reach = 2 * reach + 1) {
      // The root of a mean power has an error of half its own, and this is four such errors.
      const double doubt = 2 / ::sqrt(looks);
      lowest = ::fmax(lowest, mean / ((1 + doubt) * (1 + doubt)));
      if (doubt < 1) highest = ::fmin(highest, mean / ((1 - doubt) * (1 - doubt)));
      const auto bins = static_cast<double>(2 * reach + 1);
      const double wider = (sum_before(bin + reach + 1) - sum_before(bin - reach)) / bins;
      if (!(wider >= lowest && wider <= highest)) break;
      mean = wider;
      looks = ::fmax(looks, pulse_looks * code_lengths * independent_share * bins);
    }
    return mean;
  }

  /// A spectrum repeats, so `bin` may lie one length before or after it.
  [[nodiscard]] GPUPROC_HOST_DEVICE double sum_before(Index bin) const {
    if (bin < 0) return before[bin + kept.nfft] - before[kept.nfft];
    return bin > kept.nfft ? before[bin - kept.nfft] + before[kept.nfft] : before[bin];
  }
};

}  // namespace gpuproc
