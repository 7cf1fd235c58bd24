#include <bit>
#include <cstring>

#include "kernels/common/team_cpu.hpp"
#include "kernels/fft/lane_fft.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "kernels/search/pulse_peaks.hpp"

namespace gpuproc {
namespace {

constexpr Index kSamplesPerTask = 64 * kKiB;

Peak peak_of(const Complex64* bins, Index count) {
  const Index bin = strongest_of(bins, count);
  return {std::abs(power(bins[bin])), static_cast<int>(bin), 0};
}

/// Clears the bins outside the window.
Peak peak_within(BinWindow window, Complex64* bins, int length) {
  for (int place = window.count; place < length; ++place) bins[window.bin_at(place, length)] = {};
  return peak_of(bins, length);
}

using lanes::kLanes;

/// What peak_within() gives for each lane, and the energy of all its bins.
struct LanePeaks {
  int bits[kLanes];
  int bins[kLanes];
  double energies[kLanes];
};

GPUPROC_VECTORISED LanePeaks peaks_in_lanes(BinWindow window, const lanes::Lanes* bins,
                                            const int* places, int length) {
  using lanes::kHalf;
  using Ints = int __attribute__((vector_size(sizeof(lanes::Half))));
  using Doubles = double __attribute__((vector_size(sizeof(lanes::Half))));
  LanePeaks found{};
  for (int lane = 0; lane < kLanes; lane += kHalf) {
    Ints most{};
    Ints where{};
    Doubles energies[2]{};
    for (int k = 0; k < length; ++k) {
      const auto [re, im] = lanes::halves_at(bins[places[k]], lane);
      const lanes::Half powers = re * re + im * im;
      energies[0] += Doubles{powers[0], powers[1], powers[2], powers[3]};
      energies[1] += Doubles{powers[4], powers[5], powers[6], powers[7]};
      if (window.place_of(k, length) >= window.count) continue;
      const Ints bits = reinterpret_cast<Ints>(powers) & std::numeric_limits<int>::max();
      where = bits > most ? Ints{} + k : where;
      most = bits > most ? bits : most;
    }
    std::memcpy(found.bits + lane, &most, sizeof most);
    std::memcpy(found.bins + lane, &where, sizeof where);
    std::memcpy(found.energies + lane, energies, sizeof energies);
  }
  return found;
}

/// Calls take(series, its strongest bin within the window, the energy of all its bins) for each.
/// The energy may be 0 unless it is asked for.
void find_peaks(const Fft& fft, int worker, Range series, BinWindow window, bool with_energy,
                const CpuFft::Describe& describe, const auto& take) {
  const int length = static_cast<int>(fft.length);
  const lanes::LaneFft* side_by_side = fft.cpu->side_by_side();
  if (side_by_side == nullptr) {
    return fft.cpu->for_each(series, fft.scratch_of(worker), describe,
                             [&](Index i, Complex64* bins) {
                               const double energy = with_energy ? energy_of(bins, length) : 0;
                               take(i, peak_within(window, bins, length), energy);
                             });
  }
  fft.cpu->for_each_in_lanes(series, describe, [&](Range some, const lanes::Lanes* bins) {
    const LanePeaks found = peaks_in_lanes(window, bins, side_by_side->places(), length);
    for (Index lane = 0; lane < some.size(); ++lane) {
      take(some.begin + lane, Peak{std::bit_cast<float>(found.bits[lane]), found.bins[lane], 0},
           found.energies[lane]);
    }
  });
}

}  // namespace

template void run_on_cpu(const WritePulsePeaksKernel&, ThreadPool&);

void run_on_cpu(const PulsePeaksKernel& kernel, ThreadPool& pool) {
  const PulseBatch& batch = kernel.batch;
  const Fft& fft = kernel.fft;
  const Range rows{0, batch.pulses * batch.gates};
  const Index grain = round_up(divide_up(kSamplesPerTask, fft.length), kLanes);
  pool.for_each_on_workers(divide_up(rows.size(), grain), fft.workers, [&](Index task, int worker) {
    find_peaks(
        fft, worker, piece(rows, grain, task), kernel.window, true,
        [&](Index row, Complex64* room) {
          return product_of(batch, row % batch.gates, row / batch.gates, room);
        },
        [&](Index row, Peak peak, double energy) {
          kernel.peaks[row] = RowPeak::of(peak.power, peak.bin, energy);
        });
  });
}

void run_on_cpu(const DecimateKernel& kernel, ThreadPool& pool) {
  const PulseBatch& batch = kernel.batch;
  const Index grain =
      round_up(divide_up(kSamplesPerTask, batch.pulses * batch.code_length), kGatesAtOnce);
  pool.for_each_piece(batch.gates, grain, [&](Range gates) {
    Complex64* series = kernel.series + gates.begin * kernel.nfft;
    if (kernel.first) std::memset(series, 0, gates.size() * kernel.nfft * sizeof(Complex64));
    for (Index pulse = 0; pulse < batch.pulses; ++pulse) {
      add_blocks(batch, gates, pulse, series + kernel.first_block[pulse], kernel.nfft);
    }
  });
}

void run_on_cpu(const ScalePeaksKernel& kernel, ThreadPool& /*pool*/) {
  for (Index gate = 0; gate < kernel.gates; ++gate) kernel(0, gate);
}

void run_on_cpu(const ChirpKernel& kernel, ThreadPool& pool) {
  pool.for_each_piece(kernel.count * kernel.nfft, kSamplesPerTask / 16, [&](Range values) {
    for (Index i = values.begin; i < values.end; ++i) kernel(i / kernel.nfft, i % kernel.nfft);
  });
}

void run_on_cpu(const PeaksKernel& kernel, ThreadPool& pool) {
  const Fft& fft = kernel.fft;
  const Index pairs = kernel.gates * kernel.chirp_count;
  const Index grain = divide_up(kSamplesPerTask, fft.length);
  pool.for_each_on_workers(divide_up(pairs, grain), fft.workers, [&](Index task, int worker) {
    const int length = static_cast<int>(fft.length);
    const auto dechirp = [&](Index pair, Complex64* /*room*/) {
      const Index gate = pair / kernel.chirp_count;
      const Index chirp = pair % kernel.chirp_count;
      const Complex64* series = kernel.series + gate * length;
      if (chirp == 0) kernel.energies[gate] = static_cast<float>(energy_of(series, length));
      return FftInput{series, length, kernel.chirps + chirp * length};
    };
    find_peaks(fft, worker, piece({0, pairs}, grain, task), kernel.window, false, dechirp,
               [&](Index pair, Peak peak, double /*energy*/) {
                 peak.chirp = static_cast<int>(pair % kernel.chirp_count);
                 kernel.peaks[pair] = peak;
               });
  });
}

void run_on_cpu(const PickKernel& kernel, ThreadPool& pool) {
  if (kernel.pulses_out != nullptr) *kernel.pulses_out = kernel.pulses;
  const Index grain = divide_up(kSamplesPerTask, 16 + kernel.candidates);
  pool.for_each_piece(kernel.gates, grain, [&](Range gates) {
    for (Index gate = gates.begin; gate < gates.end; ++gate) {
      if (kernel.pulses == 0) {
        kernel.write_nothing(gate);
        continue;
      }
      Peak peak = kNoPeak;
      for (int i = 0; i < kernel.candidates; ++i) peak = stronger(peak, kernel.candidate(gate, i));
      kernel.write(gate, peak, kernel.energies[gate]);
    }
  });
}

}  // namespace gpuproc
