#include <bit>

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "kernels/search/kernel.hpp"

namespace gpuproc {
namespace {

constexpr Index kSamplesPerTask = 64 * kKiB;

/// Powers are not negative, so their bits order as they do, and integer maxima vectorise.
GPUPROC_VECTORISED Peak strongest_line(const Complex64* __restrict lines, int count,
                                       int* __restrict bits) {
  int most = 0;
  for (int k = 0; k < count; ++k) {
    bits[k] = std::bit_cast<int>(power(lines[k])) & std::numeric_limits<int>::max();
    most = std::max(most, bits[k]);
  }
  int line = count;
  for (int k = 0; k < count; ++k) line = std::min(line, bits[k] == most ? k : count);
  return {std::bit_cast<float>(most), line, 0};
}

}  // namespace

void run_on_cpu(const DecimateKernel& kernel, ThreadPool& pool) {
  const PulseBatch& batch = kernel.batch;
  const Index grain = divide_up(kSamplesPerTask, batch.pulses * batch.code_length);
  pool.for_each_piece(batch.gates, grain, [&](Range gates) {
    for (Index gate = gates.begin; gate < gates.end; ++gate) {
      Complex64* series = kernel.series + gate * kernel.nfft;
      if (kernel.first) std::fill_n(series, kernel.nfft, Complex64{});
      for (Index pulse = 0; pulse < batch.pulses; ++pulse) {
        add_blocks(batch, gate, pulse, series + kernel.first_block[pulse]);
      }
    }
  });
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
  pool.for_each_on_lanes(divide_up(pairs, grain), fft.lanes, [&](Index task, int lane) {
    Complex64* series = fft.series_of(lane);
    const Range mine = piece({0, pairs}, grain, task);
    for (Index pair = mine.begin; pair < mine.end; ++pair) {
      multiply_series(kernel.series + pair / kernel.chirp_count * fft.length,
                      kernel.chirps + pair % kernel.chirp_count * fft.length, fft.length, series);
      (*fft.fftw)(series, fft.lines_of(lane));
      kernel.peaks[pair] = strongest_line(fft.lines_of(lane), static_cast<int>(fft.length),
                                          reinterpret_cast<int*>(series));
      kernel.peaks[pair].chirp = static_cast<int>(pair % kernel.chirp_count);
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
