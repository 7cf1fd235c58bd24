#include "kernels/common/grid.cuh"
#include "kernels/fused/cube.cuh"
#include "kernels/pulse_doppler/kernel.hpp"

namespace gpuproc {
namespace {

struct MeanPulse {
  __device__ void operator()(Index map, Index gate) const {
    kernel.means[map * kernel.gates + gate] = kernel.mean(map, gate);
  }

  MeanPulseKernel kernel;
};

/// A block transforms kGates neighbouring gates. Neighbouring threads take neighbouring gates, so
/// that they read a pulse's row together, and the powers are turned in shared memory.
template <int R, int M>
struct Tile : fused::Cube<R, M> {
  using Shape = fused::Cube<R, M>;
  static constexpr int kGates = Shape::kPencils > 64 ? 4 : 256 / Shape::kPencils;
  static constexpr int kThreads = kGates * Shape::kPencils;
  static constexpr int kStride = Shape::kCells | 1;  // Odd, so that gates fall in different banks.
};

template <class Tile>
__global__ void __launch_bounds__(Tile::kThreads) transform_gates(const DopplerStage job) {
  __shared__ __align__(16) Complex64 twiddles[Tile::kTwiddles];
  __shared__ Complex64 all_cells[Tile::kGates * Tile::kStride];
  const int team = threadIdx.x % Tile::kGates;
  const int t = threadIdx.x / Tile::kGates;
  const unsigned tiles = divide_up(job.gates, Tile::kGates);
  const Index map = blockIdx.x / tiles;
  const Index first = Index{blockIdx.x % tiles} * Tile::kGates;
  const Index gate = min(first + team, job.gates - 1);
  Complex64* cells = all_cells + team * Tile::kStride;

  Complex64 x[Tile::kRadix];
  if (job.taps == 1) {
    // No load waits for a weight here, so all are in flight at once.
    const Complex64* column = job.compressed + map * job.pulses * job.gates + gate;
    const Complex64 mean = job.means != nullptr ? job.means[map * job.gates + gate] : Complex64{};
#pragma unroll
    for (int i = 0; i < Tile::kRadix; ++i) {
      const int pulse = t + i * Tile::kPencils;
      const bool sent = pulse < job.pulses;
      const float weight = sent ? job.weights[map * job.pulses + pulse] : 0;
      const Complex64 value = (sent ? column[pulse * job.gates] : Complex64{}) - mean;
      x[i] = weight == 0 ? Complex64{} : job.weighted(value, weight);
    }
  } else {
#pragma unroll
    for (int i = 0; i < Tile::kRadix; ++i) x[i] = job.input(map, t + i * Tile::kPencils, gate);
  }
  const float scale = job.rules[map * job.rule_stride + gate].scale * job.share;
  fused::fill_twiddles<Tile>(twiddles);
  __syncthreads();
  Tile::first_pass(x, t, twiddles, Tile::pencil(cells, t, false));
  __syncthreads();
  if constexpr (Tile::kMiddlePencils > 0) {
    for (int u = t; u < Tile::kMiddlePencils; u += Tile::kPencils) Tile::middle_pass(cells, u);
    __syncthreads();
  }
  Tile::read(Tile::pencil(cells, t, true), x);
  Tile::last_pass(x, t, twiddles);
  __syncthreads();

  constexpr int kRow = Tile::kLength + 2;
  float* powers = reinterpret_cast<float*>(all_cells);
#pragma unroll
  for (int i = 0; i < Tile::kRadix; ++i) {
    const int line = t + (i + Tile::kRadix / 2) % Tile::kRadix * Tile::kPencils;
    powers[team * kRow + line] = power(x[i]) * scale;
  }
  __syncthreads();
  const int count = min(job.gates - first, Index{Tile::kGates}) * Tile::kLength;
  float* out = job.power + (map * job.gates + first) * Tile::kLength;
  for (int i = threadIdx.x; i < count; i += Tile::kThreads) {
    out[i] = (job.adds ? out[i] : 0) + powers[i / Tile::kLength * kRow + i % Tile::kLength];
  }
}

template <int R, int M>
void transform_fused(const DopplerKernel& kernel, cudaStream_t stream) {
  using Shape = Tile<R, M>;
  if (kernel.fft.length != Shape::kLength) return;
  transform_gates<Shape>
      <<<kernel.maps * divide_up(kernel.gates, Shape::kGates), Shape::kThreads, 0, stream>>>(
          kernel);
}

/// The steps around cuFFT, on a batch whose first series is that of gate `first` of all maps.
struct LoadSeries {
  __device__ void operator()(Index pulse, Index row) const {
    series[row * length + pulse] =
        job.input((first + row) / job.gates, pulse, (first + row) % job.gates);
  }

  DopplerStage job;
  Complex64* series;
  Index length;
  Index first;
};

struct StorePowers : LoadSeries {
  __device__ void operator()(Index row, Index line) const {
    const Index bin = line < length / 2 ? line + length - length / 2 : line - length / 2;
    const Index rule = (first + row) / job.gates * job.rule_stride + (first + row) % job.gates;
    const Index cell = (first + row) * length + line;
    const Complex64 value = series[row * length + bin];
    const float scale = job.rules[rule].scale;
    job.power[cell] = (job.adds ? job.power[cell] : 0) + power(value) * (scale * job.share);
    if (job.cube != nullptr) job.cube[cell] = value * sqrtf(scale);
  }
};

}  // namespace

void run_on_cuda(const MeanPulseKernel& kernel, CUstream_st* stream) {
  launch_cells({kernel.maps, kernel.gates}, {1, 64}, stream, MeanPulse{kernel});
}

void run_on_cuda(const DopplerKernel& kernel, CUstream_st* stream) {
  const Fft& fft = kernel.fft;
  if (fft.path == FftPath::fused) {
    transform_fused<8, 1>(kernel, stream);
    transform_fused<10, 1>(kernel, stream);
    transform_fused<8, 2>(kernel, stream);
    transform_fused<10, 2>(kernel, stream);
    transform_fused<16, 1>(kernel, stream);
    transform_fused<8, 8>(kernel, stream);
    transform_fused<16, 4>(kernel, stream);
    return;
  }
  const auto load = [&](Range gates) {
    launch_cells({fft.length, gates.size()}, {32, 8}, stream,
                 LoadSeries{kernel, fft.scratch, fft.length, gates.begin});
  };
  const auto store = [&](Range gates) {
    launch_cells({gates.size(), fft.length}, block_for(fft.length), stream,
                 StorePowers{{kernel, fft.scratch, fft.length, gates.begin}});
  };
  through_cufft(fft, kernel.maps * kernel.gates, stream, {load, store});
}

}  // namespace gpuproc
