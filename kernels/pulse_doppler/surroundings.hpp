#pragma once

#include <atomic>

#include "core/view.hpp"
#include "kernels/common/team.hpp"
#include "kernels/pulse_doppler/kernel.hpp"

namespace gpuproc {

/// What a map shows around a hit that is the strongest cell there. Its *own* lines are those within
/// its guard. Any complex values of the gates on its line follow this record, as (half of the
/// period, gate), and then the amplitudes on its own lines, as (gate, line) in the steps of
/// CellsBeside.
struct alignas(Complex64) Surroundings {
  static constexpr int kLags = 17;
  /// A weaker hit is placed by the cells beside it alone, and a stronger one needs a fit.
  static constexpr float kWeakest = 25;
  static constexpr float kStrongest = 1000;

  std::uint32_t hit;
  float noise;    ///< The mean of the training cells on the other lines.
  float highest;  ///< The strongest cell on the other lines.

  /// The gates and the lines on either side in whose training cells the hit's main lobe lies.
  [[nodiscard]] GPUPROC_HOST_DEVICE static Extent reach(CfarWindow window) {
    return {window.reach_gates + 1, window.reach_lines + 1};
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE static Extent own_cells(CfarWindow window) {
    return {2 * reach(window).rows + 1, 2 * window.guard_lines + 1};
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE static Index values(CfarWindow window) {
    return window.lag_gates > 0 ? 2 * kLags : 0;
  }
  /// The room of a record with its amplitudes, counted in hits.
  [[nodiscard]] GPUPROC_HOST_DEVICE static Index slots(CfarWindow window) {
    const Extent own = own_cells(window);
    return divide_up(Index{sizeof(Surroundings)} + values(window) * Index{sizeof(Complex64)} +
                         own.rows * own.columns,
                     sizeof(Hit));
  }
  /// False if a map of so many lines has no others to tell the noise by.
  [[nodiscard]] static bool exist(CfarWindow window, Index lines) {
    return window.guard_lines > 0 && window.reach_lines > window.guard_lines + 1 &&
           2 * reach(window).columns < lines;
  }
};

/// Appends Surroundings to the hits that a CfarKernel has found. Each record's cell is the
/// strongest within its reach, which bounds the room that they need.
struct SurroundingsKernel {
  static constexpr Index kTeams = 128;

  CfarKernel cfar;
  std::uint32_t* count;

  [[nodiscard]] Extent cells() const { return {kTeams, 1}; }
  [[nodiscard]] Index cell_work() const { return 64; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index first, Index /*column*/, const Team& team) const {
    for (Index hit = first; hit < *cfar.count; hit += kTeams) {
      const float snr = cfar.hits[hit].snr;
      if (snr >= Surroundings::kWeakest && snr < Surroundings::kStrongest) look_around(hit, team);
    }
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Surroundings* record_at(Index place) const {
    return reinterpret_cast<Surroundings*>(cfar.hits + *cfar.count +
                                           place * Surroundings::slots(cfar.window));
  }

  /// The cells of one map, by their distance from a hit.
  struct Around {
    const float* row;
    Index lines;
    Index line;

    [[nodiscard]] GPUPROC_HOST_DEVICE float at(Index gates_on, Index lines_on) const {
      const Index other = line + lines_on;
      return row[gates_on * lines + other + (other < 0 ? lines : other >= lines ? -lines : 0)];
    }
  };

  template <class Team>
  GPUPROC_HOST_DEVICE void look_around(Index number, const Team& team) const {
    const Hit hit = cfar.hits[number];
    const auto [map, gate, line] = cfar.cell_of(hit);
    const Extent reach = Surroundings::reach(cfar.window);
    const GateRule rule = cfar.rule_of(map, gate);
    if (rule.before < reach.rows || rule.after < reach.rows) return;
    const Around around{cfar.power + (map * cfar.gates + gate) * cfar.lines, cfar.lines, line};
    Surroundings found{static_cast<std::uint32_t>(number)};
    if (!measure(around, found, team) || !(hit.power < Surroundings::kStrongest * found.noise))
      return;

    const Index place = team.reduce(
        Range{0, 1}, 0U, [](unsigned a, unsigned b) { return a + b; },
        [this](Index) { return take_place(); });
    Surroundings* record = record_at(place);
    if (team.leads()) *record = found;
    auto* values = reinterpret_cast<Complex64*>(record + 1);
    auto* steps = reinterpret_cast<std::uint8_t*>(values + Surroundings::values(cfar.window));
    const Extent own = Surroundings::own_cells(cfar.window);
    team.each({0, own.rows * own.columns}, [&](Index i) {
      steps[i] = CellsBeside::step_of(
          around.at(i / own.columns - own.rows / 2, i % own.columns - own.columns / 2) / hit.power);
    });
  }

  /// Fills in the levels on the other lines. False if any other cell is as strong as the hit.
  template <class Team>
  GPUPROC_HOST_DEVICE bool measure(const Around& around, Surroundings& found,
                                   const Team& team) const {
    const CfarWindow window = cfar.window;
    const Extent reach = Surroundings::reach(window);
    struct Levels {
      float sum;
      float cells;
      float highest;
      int rivals;
    };
    const float peak = around.at(0, 0);
    const Levels all = team.reduce(
        Range{-reach.rows, reach.rows + 1}, Levels{},
        [](Levels a, Levels b) {
          return Levels{a.sum + b.sum, a.cells + b.cells, ::fmaxf(a.highest, b.highest),
                        a.rivals + b.rivals};
        },
        [&](Index gate) {
          Levels own{};
          for (int line = -window.reach_lines - 1; line <= window.reach_lines + 1; ++line) {
            const float power = around.at(gate, line);
            own.rivals += power < peak ? 0 : 1;
            if (::abs(line) <= window.guard_lines) continue;
            own.highest = ::fmaxf(own.highest, power);
            if (::abs(line) > window.reach_lines) continue;
            own.sum += power;
            ++own.cells;
          }
          return own;
        });
    found.noise = all.sum / all.cells;
    found.highest = all.highest;
    return all.rivals == 1;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE unsigned take_place() const {
#ifdef __CUDA_ARCH__
    return atomicAdd(count, 1);
#else
    return std::atomic_ref(*count)++;
#endif
  }
};

/// Fills in the complex values of the records that a SurroundingsKernel has made. The map keeps
/// only powers, so those gates are transformed again for the one line. Each value has a team of its
/// own, since a map has too few such hits to keep a GPU busy.
struct LineValuesKernel {
  static constexpr Index kTeams = 2048;

  SurroundingsKernel records;
  DopplerStage stage;
  View<const Complex64> twiddles;  ///< exp(-2 pi i k / lines)

  [[nodiscard]] Extent cells() const { return {kTeams, 1}; }
  [[nodiscard]] Index cell_work() const { return stage.pulses / 2; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index first, Index /*column*/, const Team& team) const {
    constexpr Index kLags = Surroundings::kLags;
    for (Index i = first; i < *records.count * (2 * kLags); i += kTeams) {
      Surroundings* record = records.record_at(i / (2 * kLags));
      const Index place = i % (2 * kLags);
      const Complex64 value = value_of(record->hit, place / kLags, place % kLags - kLags / 2, team);
      if (team.leads()) reinterpret_cast<Complex64*>(record + 1)[place] = value;
    }
  }

  template <class Team>
  GPUPROC_HOST_DEVICE Complex64 value_of(Index hit, Index half, Index lag, const Team& team) const {
    const CfarKernel& cfar = records.cfar;
    const Index apart = lag * cfar.window.lag_gates;
    // A value beyond the hit's reach is 0, since another tile may have its gate.
    if (std::max(apart, -apart) > Surroundings::reach(cfar.window).rows) return {0, 0};
    const CfarKernel::Cell cell = cfar.cell_of(cfar.hits[hit]);
    const Index bin = cell.line + cfar.lines - cfar.lines / 2;
    const Range pulses{half * stage.pulses / 2, (half + 1) * stage.pulses / 2};
    const Doubles<2> sum = team.template sums<2>(pulses, [&](Index pulse) {
      const Complex64 term =
          stage.input(cell.map, pulse, cell.gate + apart) * twiddles[bin * pulse % cfar.lines];
      return Doubles<2>{term.re, term.im};
    });
    return narrowed(Complex128{sum[0], sum[1]}) *
           ::sqrtf(cfar.rule_of(cell.map, cell.gate + apart).scale);
  }
};

}  // namespace gpuproc
