#pragma once

#include "kernels/pulse_doppler/kernel.hpp"
#include "kernels/reader/block.hpp"

/// The stages that an FMCW radar has in the place of a pulsed one's.
namespace gpuproc {

/// The range profiles of deramped sweeps: out[p][g] = FFT(window * (sweep p - its mean))[bins[g]] *
/// turns[g].
struct SweepKernel {
  View<const Complex64, 2> samples;
  const float* window;
  bool conjugate;  ///< The samples are conjugated first.
  Fft fft;
  const Index* bins;
  const Complex64* turns;
  View<Complex64, 2> out;
};

/// Writes what is transformed of one sweep, without the zeros that follow it.
template <class Team>
GPUPROC_HOST_DEVICE void centre_sweep(View<const Complex64> sweep, const float* window,
                                      bool conjugate, Complex64* series, const Team& team) {
  const Range all{0, sweep.size()};
  const Doubles<2> sum = team.template sums<2>(all, [&](Index j) {
    return Doubles<2>{sweep[j].re, sweep[j].im};
  });
  const Complex64 mean =
      narrowed(Complex128{sum[0], sum[1]} * (1 / static_cast<double>(all.size())));
  const float sign = conjugate ? -1 : 1;
  team.each(all, [&](Index j) {
    const Complex64 z = (get(sweep[j]) - mean) * window[j];
    put(series[j], {z.re, z.im * sign});
  });
}

/// Appends a record to the hits that a CfarKernel has found, for each of them in their order: its
/// cell's complex value in each channel, and then the four cells beside it as CellsBeside orders
/// them. Each of those is a ratio to the hit's own cell, in the beam that points at the hit.
struct PointValuesKernel {
  static constexpr Index kTeams = 1024;
  static constexpr Index kBeside = 4;

  DopplerStage stage;  ///< The first channel's stage. The others' arrays follow its own.
  Index channels;
  View<const Complex64> twiddles;  ///< exp(-2 pi i k / lines)
  const std::uint32_t* count;
  Hit* hits;

  /// The room of a record, counted in hits.
  [[nodiscard]] GPUPROC_HOST_DEVICE static Index slots(Index channels) {
    return divide_up((channels + kBeside) * Index{sizeof(Complex64)}, sizeof(Hit));
  }

  [[nodiscard]] Extent cells() const { return {kTeams, 1}; }
  [[nodiscard]] Index cell_work() const { return stage.pulses * 4; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index first, Index /*column*/, const Team& team) const {
    for (Index hit = first; hit < *count; hit += kTeams) measure(hit, team);
  }

  template <class Team>
  GPUPROC_HOST_DEVICE void measure(Index hit, const Team& team) const {
    const Index lines = twiddles.size();
    const Index row = hits[hit].cell / lines;
    const Index map = row / stage.gates;
    const Index gate = row % stage.gates;
    const Index bin = (hits[hit].cell % lines + lines - lines / 2) % lines;
    auto* record = reinterpret_cast<Complex64*>(hits + *count + hit * slots(channels));
    DopplerStage own = stage;
    Complex128 beside[kBeside] = {};
    double energy = 0;
    for (Index channel = 0; channel < channels; ++channel) {
      const Doubles<10> sums = team.template sums<10>({0, stage.pulses}, [&](Index pulse) {
        const Complex64 turn = twiddles[bin * pulse % lines];
        const Complex64 middle = own.input(map, pulse, gate) * turn;
        const Complex64 nearer = own.input(map, pulse, gate > 0 ? gate - 1 : gate) * turn;
        const Complex64 farther =
            own.input(map, pulse, gate + 1 < own.gates ? gate + 1 : gate) * turn;
        const Complex64 lower = middle * conj(twiddles[pulse]);
        const Complex64 higher = middle * twiddles[pulse];
        return Doubles<10>{middle.re,  middle.im, nearer.re, nearer.im, farther.re,
                           farther.im, lower.re,  lower.im,  higher.re, higher.im};
      });
      const Complex128 value{sums[0], sums[1]};
      if (team.leads()) record[channel] = narrowed(value);
      energy += power(value);
      for (int i = 0; i < kBeside; ++i)
        beside[i] = beside[i] + conj(value) * Complex128{sums[2 * i + 2], sums[2 * i + 3]};
      own.compressed += stage.maps * stage.pulses * stage.gates;
      if (own.means != nullptr) own.means += stage.maps * stage.gates;
    }
    for (int i = 0; team.leads() && i < kBeside; ++i)
      record[channels + i] = narrowed(beside[i] * (1 / energy));
  }
};

void run_on_cpu(const SweepKernel& kernel, ThreadPool& pool);
void run_on_cuda(const SweepKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
