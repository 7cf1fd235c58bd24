#pragma once

#include <cstring>

#include "kernels/common/team.hpp"

namespace gpuproc {

/// A warp, or a whole block of `Size` threads. Kernels are compiled for the host too, where these
/// members must exist but never run.
template <int Size>
struct GpuTeam {
  static constexpr int kSize = Size;
  static constexpr int kWarps = Size / 32;
  int rank;

  GPUPROC_HOST_DEVICE bool leads() const { return rank == 0; }

  GPUPROC_HOST_DEVICE static void sync() {
#ifdef __CUDA_ARCH__
    kWarps == 1 ? __syncwarp() : __syncthreads();
#endif
  }

  GPUPROC_HOST_DEVICE static double* shared_memory() {
#ifdef __CUDA_ARCH__
    extern __shared__ double of_block[];
    return of_block;
#else
    return nullptr;
#endif
  }

  GPUPROC_HOST_DEVICE static void add([[maybe_unused]] double& total,
                                      [[maybe_unused]] double value) {
#ifdef __CUDA_ARCH__
    atomicAdd(&total, value);
#endif
  }

  GPUPROC_HOST_DEVICE static void set_bits([[maybe_unused]] unsigned& word,
                                           [[maybe_unused]] unsigned bits) {
#ifdef __CUDA_ARCH__
    atomicOr(&word, bits);
#endif
  }

  template <class Visit>
  GPUPROC_HOST_DEVICE void each(Range range, const Visit& visit) const {
    for (Index i = range.begin + rank; i < range.end; i += Size) visit(i);
  }

  template <class Visit>
  GPUPROC_HOST_DEVICE void each_in_fours(Index count, const Visit& visit) const {
    each({0, count}, [&](Index i) { visit(i >> 2, i & 3); });
  }

  template <class Visit>
  GPUPROC_HOST_DEVICE void each_by_warp(Range range, const Visit& visit) const {
    for (Index i = range.begin + rank / 32; i < range.end; i += kWarps)
      visit(i, GpuTeam<32>{rank % 32});
  }

  template <class T, class Combine, class Value>
  GPUPROC_HOST_DEVICE T reduce(Range range, T none, const Combine& combine,
                               const Value& value) const {
    T own = none;
    each(range, [&](Index i) { own = combine(own, value(i)); });
    return across_members(own, none, combine).all;
  }

  template <int Count, class Values>
  GPUPROC_HOST_DEVICE Doubles<Count> sums(Range range, const Values& values) const {
    const auto add_up = [](Doubles<Count> a, const Doubles<Count>& b) {
      for (int k = 0; k < Count; ++k) a[k] += b[k];
      return a;
    };
    return reduce(range, Doubles<Count>{}, add_up, values);
  }

  template <class T, class Combine, class Value, class Store>
  GPUPROC_HOST_DEVICE T scan(Range range, T none, const Combine& combine, const Value& value,
                             const Store& store) const {
    T before = none;
    for (Index first = range.begin; first < range.end; first += Size) {
      const Index i = first + rank;
      const Combined<T> here = across_members(i < range.end ? value(i) : none, none, combine);
      if (i < range.end) store(i, combine(before, here.so_far));
      before = combine(before, here.all);
    }
    return before;
  }

 private:
  template <class T>
  struct Combined {
    T so_far;  ///< The combined values of the members up to and including this one.
    T all;
  };

  template <class T>
  GPUPROC_HOST_DEVICE static T from_lane(T value, [[maybe_unused]] int lane) {
#ifdef __CUDA_ARCH__
    unsigned words[sizeof(T) / 4];
    memcpy(words, &value, sizeof words);
    for (unsigned& word : words) word = __shfl_sync(~0U, word, lane);
    memcpy(&value, words, sizeof words);
#endif
    return value;
  }

  template <class T, class Combine>
  GPUPROC_HOST_DEVICE Combined<T> across_members(T own, [[maybe_unused]] T none,
                                                 const Combine& combine) const {
    const int lane = rank % 32;
    for (int distance = 1; distance < 32; distance *= 2) {
      const T earlier = from_lane(own, lane - distance);
      if (lane >= distance) own = combine(earlier, own);
    }
#ifdef __CUDA_ARCH__
    if constexpr (kWarps > 1) {
      __shared__ T of_warps[kWarps];
      if (lane == 31) of_warps[rank / 32] = own;
      __syncthreads();
      T all = none;
      for (int warp = 0; warp < kWarps; ++warp) {
        if (warp == rank / 32) own = combine(all, own);
        all = combine(all, of_warps[warp]);
      }
      __syncthreads();
      return {own, all};
    }
#endif
    return {own, from_lane(own, 31)};
  }
};

template <int TeamSize, int BlockSize, class Kernel>
__global__ void __launch_bounds__(BlockSize) team_kernel(const Kernel kernel, const Extent cells) {
  constexpr int kTeams = BlockSize / TeamSize;
  const GpuTeam<TeamSize> team{static_cast<int>(threadIdx.x % TeamSize)};
  for (Index cell = Index{blockIdx.x} * kTeams + threadIdx.x / TeamSize;
       cell < cells.rows * cells.columns; cell += Index{gridDim.x} * kTeams) {
    kernel(cell / cells.columns, cell % cells.columns, team);
  }
}

template <int TeamSize, int BlockSize, class Kernel>
void launch_teams(const Kernel& kernel, cudaStream_t stream, Index shared_bytes = 0) {
  const Extent cells = kernel.cells();
  const Index blocks = divide_up(cells.rows * cells.columns, BlockSize / TeamSize);
  if (blocks == 0) return;
  team_kernel<TeamSize, BlockSize>
      <<<std::min(blocks, kGiB), BlockSize, shared_bytes, stream>>>(kernel, cells);
}

template <TeamKernel Kernel>
void run_on_cuda(const Kernel& kernel, CUstream_st* stream) {
  constexpr Index kMostWorkForSmallBlock = 64 * kKiB;
  if constexpr (requires { kernel.shared_bytes; }) {
    // Several threads may launch at once, so each asks for the same limit.
    cudaFuncSetAttribute(team_kernel<256, 256, Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         static_cast<int>(kernel.shared_limit));
    launch_teams<256, 256>(kernel, stream, kernel.shared_bytes);
  } else {
    if (kernel.cell_work() <= kMostWorkForWarp) return launch_teams<32, 128>(kernel, stream);
    if constexpr (requires { Kernel::kHasFewCells; }) {
      if (kernel.cell_work() > kMostWorkForSmallBlock) {
        return launch_teams<1024, 1024>(kernel, stream);
      }
    }
    launch_teams<256, 256>(kernel, stream);
  }
}

}  // namespace gpuproc
