#include <bit>
#include <cstring>

#include "kernels/common/team_cpu.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "kernels/search/pulse_peaks.hpp"

namespace gpuproc {
namespace {

constexpr Index kSamplesPerTask = 64 * kKiB;

/// They order as the powers do, and integer maxima vectorise.
GPUPROC_HOST_DEVICE int power_bits(Complex64 bin) {
  return std::bit_cast<int>(power(bin)) & std::numeric_limits<int>::max();
}

GPUPROC_VECTORISED int largest_bits(const Complex64* bins, Index count) {
  int most = 0;
  for (Index k = 0; k < count; ++k) {
    const int bits = power_bits(bins[k]);
    most = bits > most ? bits : most;
  }
  return most;
}

/// Only the stretch that holds the peak is searched for its bin.
Peak peak_of(const Complex64* bins, Index count, int chirp) {
  const Index stretch = count > 512 ? 128 : 32;
  int most = -1;
  Index bin = 0;
  for (Index first = 0; first < count; first += stretch) {
    const int bits = largest_bits(bins + first, std::min(stretch, count - first));
    if (bits > most) std::tie(most, bin) = std::pair(bits, first);
  }
  while (power_bits(bins[bin]) != most) ++bin;
  return {std::bit_cast<float>(most), static_cast<int>(bin), chirp};
}

/// Clears the bins outside the window.
Peak peak_within(BinWindow window, Complex64* bins, int length, int chirp) {
  for (int place = window.count; place < length; ++place) bins[window.bin_at(place, length)] = {};
  return peak_of(bins, length, chirp);
}

}  // namespace

template void run_on_cpu(const WritePulsePeaksKernel&, ThreadPool&);

void run_on_cpu(const PulsePeaksKernel& kernel, ThreadPool& pool) {
  const PulseBatch& batch = kernel.batch;
  const Fft& fft = kernel.fft;
  const Range rows{0, batch.pulses * batch.gates};
  const Index grain = round_up(divide_up(kSamplesPerTask, fft.length), 16);
  pool.for_each_on_workers(divide_up(rows.size(), grain), fft.workers, [&](Index task, int worker) {
    fft.cpu->for_each(
        piece(rows, grain, task), fft.scratch_of(worker),
        [&](Index row, Complex64* room) {
          return product_of(batch, row % batch.gates, row / batch.gates, room);
        },
        [&](Index row, Complex64* bins) {
          const double sum = energy_of(bins, fft.length);
          const Peak peak = peak_within(kernel.window, bins, static_cast<int>(fft.length), 0);
          kernel.peaks[row] = RowPeak::of(peak.power, peak.bin, sum);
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
    const auto find_peak = [&](Index pair, Complex64* bins) {
      kernel.peaks[pair] =
          peak_within(kernel.window, bins, length, static_cast<int>(pair % kernel.chirp_count));
    };
    fft.cpu->for_each(piece({0, pairs}, grain, task), fft.scratch_of(worker), dechirp, find_peak);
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
