#include "kernels/pulse_doppler/kernel.hpp"

namespace gpuproc {
namespace {

constexpr int kWarp = 32;
/// A warp tests one gate's kLines at a time, and the gates of a block share their rows in its
/// cache.
constexpr int kGates = 8;
constexpr int kLines = 128;

/// Adds `count` rows. Lane l of a warp holds the sums of the columns l + kWarp * i.
template <int kEach>
__device__ __forceinline__ void add_rows(const float* row, int count, int line_count,
                                         const unsigned (&lines)[kEach], float (&sums)[kEach]) {
#pragma unroll 4
  for (int done = 0; done < count; ++done, row += line_count) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) sums[i] += __ldg(row + lines[i]);
  }
}

/// kEach * kWarp covers kLines and the reach on both sides.
template <int kEach>
__global__ void __launch_bounds__(kGates* kWarp) test_cells(const CfarKernel job) {
  // Each line's sums over the training gates, and over all the window's gates.
  __shared__ float outer[kGates][kEach * kWarp];
  __shared__ float whole[kGates][kEach * kWarp];
  const CfarWindow window = job.window;
  const int line_count = job.lines;
  const unsigned line_tiles = divide_up(line_count, kLines);
  const unsigned gate_tiles = divide_up(job.tested.size(), kGates);
  const int first_line = blockIdx.x % line_tiles * kLines;
  const Index gate = job.tested.begin + blockIdx.x / line_tiles % gate_tiles * kGates + threadIdx.y;
  const Index map = blockIdx.x / line_tiles / gate_tiles;
  if (gate >= job.tested.end) return;
  const GateRule rule = job.rule_of(map, gate);
  if (isnan(rule.scale)) return;
  const float* row = job.power + (map * job.gates + gate) * line_count;

  unsigned lines[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int line = first_line - window.reach_lines + i * kWarp + static_cast<int>(threadIdx.x);
    // Columns that no cell needs repeat a line, so that the loads need no branch.
    lines[i] = line < 0             ? line + line_count
               : line >= line_count ? min(line - line_count, line_count - 1)
                                    : line;
  }
  const Reach near = reach_of(rule, window.guard_gates);
  const Reach far = reach_of(rule, window.reach_gates);
  float sums[kEach] = {};
  add_rows(row - Index{far.before} * line_count, far.before - near.before, line_count, lines, sums);
  add_rows(row + Index{near.after + 1} * line_count, far.after - near.after, line_count, lines,
           sums);
#pragma unroll
  for (int i = 0; i < kEach; ++i) outer[threadIdx.y][i * kWarp + threadIdx.x] = sums[i];
  add_rows(row - Index{near.before} * line_count, near.before + 1 + near.after, line_count, lines,
           sums);
#pragma unroll
  for (int i = 0; i < kEach; ++i) whole[threadIdx.y][i * kWarp + threadIdx.x] = sums[i];
  __syncwarp();

  constexpr int kTested = kLines / kWarp;
  float noise[kTested] = {};
#pragma unroll 4
  for (int j = 0; j <= 2 * window.reach_lines; ++j) {
    const bool guarded = abs(j - window.reach_lines) <= window.guard_lines;
    const float* columns = (guarded ? outer : whole)[threadIdx.y] + threadIdx.x + j;
#pragma unroll
    for (int i = 0; i < kTested; ++i) noise[i] += columns[i * kWarp];
  }
  const float share = 1 / rule.cells;
#pragma unroll
  for (int i = 0; i < kTested; ++i) {
    const int line = first_line + i * kWarp + threadIdx.x;
    if (line >= line_count) break;
    const float mean = noise[i] * (share * job.lifts_of(map)[line]);
    if (row[line] > rule.threshold * mean && job.is_peak(row, line, rule)) {
      job.hits[atomicAdd(job.count, 1)] = job.hit_at(map, gate, line, row[line] / mean);
    }
  }
}

}  // namespace

void run_on_cuda(const CfarKernel& kernel, CUstream_st* stream) {
  constexpr int kNarrow = kLines / kWarp + 1;
  constexpr int kWide = (kLines + 2 * CfarWindow::kMostReach) / kWarp;
  const Index blocks =
      kernel.maps * divide_up(kernel.tested.size(), kGates) * divide_up(kernel.lines, kLines);
  const auto test =
      2 * kernel.window.reach_lines <= kWarp ? test_cells<kNarrow> : test_cells<kWide>;
  test<<<blocks, dim3(kWarp, kGates), 0, stream>>>(kernel);
}

}  // namespace gpuproc
