#include <bit>
#include <cstring>

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "kernels/search/kernel.hpp"

namespace gpuproc {
namespace {

constexpr Index kSamplesPerTask = 64 * kKiB;

/// Stores the powers' bits, which order as the powers do; integer maxima vectorise.
GPUPROC_VECTORISED float largest_power(const Complex64* __restrict bins, Index count,
                                       int* __restrict bits) {
  int most = 0;
  for (Index k = 0; k < count; ++k) {
    const int value = std::bit_cast<int>(power(bins[k])) & std::numeric_limits<int>::max();
    bits[k] = value;
    most = value > most ? value : most;
  }
  return std::bit_cast<float>(most);
}

}  // namespace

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
    Complex64* series = fft.series_of(worker);
    const Range mine = piece({0, pairs}, grain, task);
    auto* bits = reinterpret_cast<int*>(series);
    Peak best = kNoPeak;
    for (Index pair = mine.begin; pair < mine.end; ++pair) {
      const Index chirp = pair % kernel.chirp_count;
      multiply_series(kernel.series + pair / kernel.chirp_count * fft.length,
                      kernel.chirps + chirp * fft.length, fft.length, series);
      (*fft.fftw)(series, fft.bins_of(worker));
      for (int place = kernel.window.count; place < fft.length; ++place) {
        fft.bins_of(worker)[kernel.window.bin_at(place, static_cast<int>(fft.length))] = {};
      }
      const float most = largest_power(fft.bins_of(worker), fft.length, bits);
      // Few chirps beat all before them, and only their bins need to be found.
      if (chirp == 0 || most > best.power) {
        const int* bin = std::find(bits, bits + fft.length, std::bit_cast<int>(most));
        best = {most, static_cast<int>(bin - bits), static_cast<int>(chirp)};
      }
      kernel.peaks[pair] = best;
    }
  });
}

void run_on_cpu(const PickKernel& kernel, ThreadPool& pool) {
  if (kernel.pulses_out != nullptr) *kernel.pulses_out = kernel.pulses;
  const Index grain = divide_up(kSamplesPerTask, kernel.nfft + kernel.candidates);
  pool.for_each_piece(kernel.gates, grain, [&](Range gates) {
    for (Index gate = gates.begin; gate < gates.end; ++gate) {
      if (kernel.pulses == 0) {
        kernel.write_nothing(gate);
        continue;
      }
      Peak peak = kNoPeak;
      for (int i = 0; i < kernel.candidates; ++i) peak = stronger(peak, kernel.candidate(gate, i));
      const Index count = kernel.first_chirp == 0 ? kernel.nfft : 0;
      kernel.write(gate, peak, energy_of(kernel.series + gate * kernel.nfft, count));
    }
  });
}

}  // namespace gpuproc
