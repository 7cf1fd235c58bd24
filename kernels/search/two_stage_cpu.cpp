#include <array>
#include <cstring>
#include <functional>
#include <numeric>

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "kernels/search/two_stage.hpp"

namespace gpuproc {
namespace {

constexpr Index kValuesPerTask = 32 * kKiB;
/// Bins are bounded and tried in tiles of this many, which fit on the stack.
constexpr int kTile = 1024;

/// One value for each of the offsets that are summed at once. A vector that is wider than the
/// CPU's registers goes through the stack, which takes ten times as long.
using WideLanes = float __attribute__((vector_size(kOffsetsAtOnce * sizeof(float))));
using NarrowLanes = float __attribute__((vector_size(kOffsetsAtOnce / 2 * sizeof(float))));

bool has_wide_registers() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512f") != 0;
#else
  return false;
#endif
}

GPUPROC_VECTORISED void add_magnitudes(const Complex64* __restrict values, int count,
                                       float* __restrict sums) {
  for (int i = 0; i < count; ++i) sums[i] += std::sqrt(power(values[i]));
}

void sum_magnitudes(const AcrossPulsesKernel& kernel, Index row, Range places, float* sums) {
  const TwoStageCells& cells = kernel.cells;
  std::fill_n(sums, places.size(), 0.0F);
  for (int pulse = 0; pulse < cells.pulses; ++pulse) {
    const int* shifts = kernel.tables.shifts + Index{pulse} * cells.bins.count;
    // The shift rises or falls with the bin, so each of its values holds for one run of bins.
    for (const int* run = shifts + places.begin; run < shifts + places.end;) {
      const int* end = std::partition_point(run, shifts + places.end,
                                            [run](int shift) { return shift == *run; });
      add_magnitudes(kernel.spectra + ((row + *run) * cells.pulses + pulse) * cells.bins.count +
                         (run - shifts),
                     static_cast<int>(end - run), sums + (run - shifts - places.begin));
      run = end;
    }
  }
}

/// Tries kChirps accelerations from `first_chirp` on, which share the loads of the offsets' phases.
template <class Lanes, int kChirps>
GPUPROC_HOST_DEVICE void try_chirps(const AcrossPulsesKernel& kernel, Index row, int place,
                                    int first_chirp, Peak& best) {
  const TwoStageCells& cells = kernel.cells;
  constexpr int kLanes = sizeof(Lanes) / sizeof(float);
  for (int first = 0; first < cells.offsets; first += kLanes) {
    Lanes real[kChirps] = {};
    Lanes imaginary[kChirps] = {};
    for (int pulse = 0; pulse < cells.pulses; ++pulse) {
      Lanes cosines;
      Lanes sines;
      const float* phases = kernel.tables.offsets + Index{2} * pulse * cells.offsets + first;
      std::memcpy(&cosines, phases, sizeof cosines);
      std::memcpy(&sines, phases + cells.offsets, sizeof sines);
      const Complex64 value = kernel.value(row, pulse, place, place);
      const Complex64* chirps = kernel.tables.chirps + Index{pulse} * cells.chirps + first_chirp;
      for (int i = 0; i < kChirps; ++i) {
        const Complex64 term = value * chirps[i];
        real[i] += term.re * cosines - term.im * sines;
        imaginary[i] += term.re * sines + term.im * cosines;
      }
    }
    for (int i = 0; i < kChirps; ++i) {
      const Lanes powers = real[i] * real[i] + imaginary[i] * imaginary[i];
      const auto reaches = powers >= best.power;
      std::array<std::uint64_t, kLanes / 2> pairs{};
      std::memcpy(pairs.data(), &reaches, sizeof reaches);
      if (std::reduce(pairs.begin(), pairs.end(), std::uint64_t{0}, std::bit_or()) == 0) continue;
      for (int lane = 0; lane < kLanes; ++lane) {
        if (!(powers[lane] >= best.power)) continue;
        best =
            stronger(best, {powers[lane], place * cells.offsets + first + lane, first_chirp + i});
      }
    }
  }
}

template <class Lanes>
GPUPROC_HOST_DEVICE void try_all_chirps(const AcrossPulsesKernel& kernel, Index row, int place,
                                        Peak& best) {
  int chirp = 0;
  for (; chirp + 4 <= kernel.cells.chirps; chirp += 4)
    try_chirps<Lanes, 4>(kernel, row, place, chirp, best);
  for (; chirp < kernel.cells.chirps; ++chirp)
    try_chirps<Lanes, 1>(kernel, row, place, chirp, best);
}

GPUPROC_VECTORISED void try_bin(const AcrossPulsesKernel& kernel, Index row, int place,
                                Peak& best) {
  if (has_wide_registers()) return try_all_chirps<WideLanes>(kernel, row, place, best);
  try_all_chirps<NarrowLanes>(kernel, row, place, best);
}

void search_gate(const AcrossPulsesKernel& kernel, Index gate) {
  const TwoStageCells& cells = kernel.cells;
  const Index row = kernel.row_of(gate);
  const float earlier = kernel.first_group ? -1 : kernel.best[gate];
  Peak best = kNoPeak;
  for (Index tile = 0; tile < divide_up(cells.bins.count, kTile); ++tile) {
    const Range places = piece({0, cells.bins.count}, kTile, tile);
    std::array<float, kTile> sums;
    sum_magnitudes(kernel, row, places, sums.data());
    const auto may_win = [&](float sum) {
      return sum >= 0 && kernel.bound_of(sum) > std::max(earlier, best.power);
    };
    // The most promising bins go first, so that they rule out the most.
    for (const float share : {1.0F, 0.9F, 0.0F}) {
      const float least = share * *std::max_element(sums.begin(), sums.begin() + places.size());
      for (int i = 0; i < places.size(); ++i) {
        if (sums[i] < least || !may_win(sums[i])) continue;
        try_bin(kernel, row, static_cast<int>(places.begin) + i, best);
        sums[i] = -1;  // Tried.
      }
    }
  }
  const Index values = Index{cells.pulses} * cells.blocks;
  kernel.write(gate, best,
               kernel.first_group ? energy_of(kernel.series + row * values, values) : 0);
}

}  // namespace

void run_on_cpu(const TablesKernel& kernel, ThreadPool& pool) {
  const Index columns = kernel.columns();
  pool.for_each_piece(kernel.cells.pulses * columns, kValuesPerTask / 16, [&](Range some) {
    for (Index i = some.begin; i < some.end; ++i) kernel(i / columns, i % columns);
  });
}

void run_on_cpu(const PulseSpectraKernel& kernel, ThreadPool& pool) {
  const TwoStageCells& cells = kernel.cells;
  const Fft& fft = kernel.fft;
  const Index count = kernel.rows * cells.pulses;
  const Index grain = divide_up(kValuesPerTask, fft.length);
  const int before_wrap = std::min(cells.bins.count, cells.nfft - cells.bins.start);
  const auto dechirp = [&](Index i, Complex64* /*room*/) {
    return FftInput{kernel.series + i * cells.blocks, cells.blocks,
                    kernel.tables.dechirps + i % cells.pulses * cells.blocks};
  };
  const auto rotate = [&](Index i, Complex64* bins) {
    const Complex64* rotations = kernel.tables.rotations + i % cells.pulses * cells.bins.count;
    Complex64* spectrum = kernel.spectra + i * cells.bins.count;
    multiply_series(bins + cells.bins.start, rotations, before_wrap, spectrum);
    multiply_series(bins, rotations + before_wrap, cells.bins.count - before_wrap,
                    spectrum + before_wrap);
  };
  pool.for_each_on_workers(divide_up(count, grain), fft.workers, [&](Index task, int worker) {
    fft.cpu->for_each(piece({0, count}, grain, task), fft.scratch_of(worker), dechirp, rotate);
  });
}

void run_on_cpu(const AcrossPulsesKernel& kernel, ThreadPool& pool) {
  if (kernel.pulses_out != nullptr) *kernel.pulses_out = kernel.valid_pulses;
  const TwoStageCells& cells = kernel.cells;
  // At least one bin of each gate is tried.
  const Index grain = divide_up(
      kValuesPerTask, cells.pulses * (cells.bins.count + Index{cells.offsets} * cells.chirps / 4));
  pool.for_each_piece(kernel.gates, grain, [&](Range gates) {
    for (Index gate = gates.begin; gate < gates.end; ++gate) search_gate(kernel, gate);
  });
}

}  // namespace gpuproc
