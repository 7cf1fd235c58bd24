#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/cleaning/offset.hpp"
#include "kernels/cleaning/usable_runs.hpp"

/// What each pulse counts for in each gate, where some samples are unusable or are outliers.
namespace gpuproc {

/// before[row][i] is the energy of the row's finite values before column i.
struct RunningEnergyKernel {
  View<const Complex64, 2> values;
  const float* window;  ///< Multiplies each row, unless it is null.
  View<double, 2> before;

  [[nodiscard]] Extent cells() const { return {values.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return values.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const View<const Complex64> own = values[row];
    const View<double> sums = before[row];
    if (team.leads()) sums[0] = 0;
    team.scan(
        Range{0, own.size()}, 0.0, [](double a, double b) { return a + b; },
        [&](Index i) {
          return power(widened(finite_or_zero(window != nullptr ? own[i] * window[i] : own[i])));
        },
        [sums](Index i, double sum) { sums[i + 1] = sum; });
  }
};

/// Windows of one length among a block's columns. A cell takes some of them for one pulse.
struct BlockWindows {
  static constexpr Index kPerCell = 512;

  View<const Index> columns;  ///< At which they begin.
  Index length;
  UsableRuns runs;

  [[nodiscard]] Extent cells() const {
    return {runs.edges.shape[0], divide_up(columns.size(), kPerCell)};
  }
  [[nodiscard]] Index cell_work() const { return 8 * std::min(columns.size(), Index{kPerCell}); }
  [[nodiscard]] GPUPROC_HOST_DEVICE Range of_cell(Index cell) const {
    return piece({0, columns.size()}, kPerCell, cell);
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Range operator[](Index window) const {
    return shifted({0, length}, columns[window]);
  }
};

/// The mean power of each pulse's usable samples in each window; NaN where there are none.
struct WindowPowersKernel {
  BlockWindows windows;
  View<const double, 2> energy_before;
  float* powers;  ///< (pulses, windows), unless there are `places`.
  /// If set, where each pulse's first power goes; a pulse with a negative place is passed over.
  const Index* places = nullptr;
  Index window_stride = 1;

  [[nodiscard]] Extent cells() const { return windows.cells(); }
  [[nodiscard]] Index cell_work() const { return windows.cell_work(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index cell, const Team& team) const {
    const Index first = places != nullptr ? places[row] : row * windows.columns.size();
    if (first < 0) return;
    const double* before = energy_before[row];
    team.each(windows.of_cell(cell), [&](Index i) {
      const Range window = windows[i];
      Index count = 0;
      windows.runs.for_each_within(row, window, [&count](Range run) { count += run.size(); });
      // A GPU's running sums are not added in order, so their differences may dip below zero.
      const double energy = std::max(before[window.end] - before[window.begin], 0.0);
      powers[first + i * window_stride] =
          count == 0 ? kMissing : static_cast<float>(energy / static_cast<double>(count));
    });
  }
};

/// limits[i] is `factor` times the median of the powers in row i that are not NaN.
struct OutlierLimitsKernel {
  View<const float, 2> powers;
  double factor;
  double* limits;

  [[nodiscard]] Extent cells() const { return {powers.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return 8 * powers.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const View<const float> own = powers[row];
    const auto count_below = [&](float limit) {
      return team.reduce(
          Range{0, own.size()}, 0, [](int a, int b) { return a + b; },
          [&](Index i) { return own[i] < limit ? 1 : 0; });
    };
    // Floats that are not negative have the order of their bits, so a value is found bit by bit.
    const auto ranked = [&](int rank) {
      std::uint32_t bits = 0;
      for (std::uint32_t bit = 1U << 30U; bit != 0; bit >>= 1U) {
        const auto candidate = float_of(bits | bit);
        if (candidate >= 0 && count_below(candidate) <= rank) bits |= bit;
      }
      return double{float_of(bits)};
    };
    const int count = team.reduce(
        Range{0, own.size()}, 0, [](int a, int b) { return a + b; },
        [&](Index i) { return own[i] >= 0 ? 1 : 0; });
    const double upper = ranked(count / 2);
    const double median = count % 2 == 1 ? upper : (ranked(count / 2 - 1) + upper) / 2;
    if (team.leads()) limits[row] = count > 0 ? factor * median : kMissing;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE static float float_of(std::uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
};

/// The powers of some pulses in the windows that are watched for outliers.
struct WatchedPowers {
  View<const float, 2> powers;   ///< (pulses, windows); null if outliers are not looked for.
  View<const double, 2> limits;  ///< (periods, windows)
  Index first_pulse = 0;
  PeriodRun periods;

  [[nodiscard]] GPUPROC_HOST_DEVICE Range pulses() const {
    return {first_pulse, first_pulse + powers.shape[0]};
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE float power(Index pulse, Index window) const {
    return powers[pulse - first_pulse][window];
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE bool is_outlier(Index pulse, Index window) const {
    return powers.data != nullptr &&
           power(pulse, window) > limits[periods.period_of(pulse)][window];
  }
};

/// A pulse's weight in a gate is its code's energy over that on the gate's usable samples. It is 0
/// where the gate has no such energy, or the pulse is an outlier or is not valid.
struct WeighGatesKernel {
  BlockWindows gates;
  Index first_pulse;
  BlockCodes codes;
  View<const double, 2> code_energy_before;
  const double* energies;  ///< Zero for a pulse that is not valid.
  WatchedPowers watched;
  View<float, 2> weights;
  bool keeps_zeros = false;  ///< The weights that another channel has set to 0 stay so.

  [[nodiscard]] Extent cells() const { return gates.cells(); }
  [[nodiscard]] Index cell_work() const { return gates.cell_work(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index cell, const Team& team) const {
    constexpr double kRounding = 1e-12;
    const Index pulse = first_pulse + row;
    const double* before = code_energy_before[codes.row_of(pulse)];
    const double whole = before[gates.length];
    team.each(gates.of_cell(cell), [&](Index gate) {
      if (keeps_zeros && weights[row][gate] == 0) return;
      const Range window = gates[gate];
      double usable = 0;
      gates.runs.for_each_within(row, window, [&](Range run) {
        usable += before[run.end - window.begin] - before[run.begin - window.begin];
      });
      const bool counts =
          energies[row] > 0 && usable > kRounding * whole && !watched.is_outlier(pulse, gate);
      weights[row][gate] = !counts ? 0 : usable == whole ? 1 : static_cast<float>(whole / usable);
    });
  }
};

/// The totals of each gate of some periods, each (periods, gates).
struct GateTotals {
  View<Index, 2> kept;  ///< The pulses that count.
  View<double, 2> energy;
  View<double, 2> usable_energy;
  View<float, 2> scales;  ///< The weight of the period as a whole; NaN if no pulse counts.
};

/// Adds a block's weights to the totals.
struct TallyGatesKernel {
  View<const float, 2> weights;
  Index first_pulse;
  const double* energies;
  bool by_energy;  ///< If not, all valid pulses count alike, as their codes are normalised.
  PeriodRun periods;
  bool restarts;  ///< The totals start from zero, whatever they hold.
  GateTotals totals;

  [[nodiscard]] Extent cells() const { return {periods.count(), weights.shape[1]}; }
  [[nodiscard]] Index cell_work() const { return 2 * std::min(weights.shape[0], periods.length); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index period, Index gate, const Team& team) const {
    const Range rows =
        intersect({0, weights.shape[0]}, shifted(periods.pulses_of(period), -first_pulse));
    Doubles<3> sums = team.template sums<3>(rows, [&](Index row) {
      const double energy = by_energy || energies[row] == 0 ? energies[row] : 1;
      const double weight = weights[row][gate];
      return Doubles<3>{weight > 0 ? 1.0 : 0.0, energy, weight > 0 ? energy / weight : 0};
    });
    if (!team.leads()) return;
    if (!restarts) {
      sums = {sums[0] + static_cast<double>(totals.kept[period][gate]),
              sums[1] + totals.energy[period][gate], sums[2] + totals.usable_energy[period][gate]};
    }
    totals.kept[period][gate] = static_cast<Index>(sums[0]);
    totals.energy[period][gate] = sums[1];
    totals.usable_energy[period][gate] = sums[2];
    totals.scales[period][gate] = sums[0] > 0 ? static_cast<float>(sums[1] / sums[2]) : kMissing;
  }
};

}  // namespace gpuproc
