#include <array>

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/fft/lane_fft.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "kernels/spectrum/kernel.hpp"

namespace gpuproc {
namespace {

constexpr Index kSamplesPerTask = 32 * kKiB;

GPUPROC_VECTORISED void scale_sums(const double* __restrict sums, double scale, Index count,
                                   float* __restrict means) {
  for (Index k = 0; k < count; ++k) means[k] = static_cast<float>(sums[k] * scale);
}

/// The gates share each pulse while it is in the cache.
void sum_gates(const SumPowerKernel& kernel, Range gates, int worker) {
  constexpr Index kSeriesAtOnce = 256;
  const PulseBatch& batch = kernel.batch;
  const Fft& fft = kernel.fft;
  if (kernel.first)
    std::fill_n(kernel.sums + gates.begin * fft.length, gates.size() * fft.length, 0.0);
  struct Series {
    Index gate;
    Index pulse;
    float weight;
  };
  std::vector<Series> series;
  for (Index pulse = 0; pulse < batch.pulses; ++pulse) {
    for (Index gate = gates.begin; gate < gates.end; ++gate) {
      if (const float weight = batch.weight(pulse, gate); weight != 0)
        series.push_back({gate, pulse, weight});
    }
    if (length_of(series) < kSeriesAtOnce && pulse + 1 < batch.pulses) continue;
    fft.cpu->for_each(
        {0, length_of(series)}, fft.scratch_of(worker),
        [&](Index i, Complex64* room) {
          return product_of(batch, series[i].gate, series[i].pulse, room);
        },
        [&](Index i, Complex64* bins) {
          add_powers(bins, fft.length, series[i].weight, kernel.sums + series[i].gate * fft.length);
        });
    series.clear();
  }
}

using lanes::kLanes;
using LaneSums = std::array<double, kLanes>;

/// A gate without weight may have samples that are not finite.
GPUPROC_VECTORISED void add_lane_powers(const lanes::Lanes* __restrict bins, Index count,
                                        const LaneSums weights, LaneSums* __restrict sums) {
  for (Index k = 0; k < count; ++k) {
    GPUPROC_EACH_LANE
    for (int lane = 0; lane < kLanes; ++lane) {
      const double term = weights[lane] * power(Complex64{bins[k].re[lane], bins[k].im[lane]});
      sums[k][lane] += weights[lane] != 0 ? term : 0;
    }
  }
}

/// Gives the same sums as sum_gates(). Each gate stays in one lane, so no bins are turned back.
void sum_gates_in_lanes(const SumPowerKernel& kernel, Range gates) {
  const PulseBatch& batch = kernel.batch;
  const Index length = kernel.fft.length;
  const int* places = kernel.fft.cpu->side_by_side()->places();
  std::vector<LaneSums> sums(length);
  const auto for_each_sum = [&](const auto& visit) {
    for (Index lane = 0; lane < gates.size(); ++lane) {
      double* row = kernel.sums + (gates.begin + lane) * length;
      for (Index k = 0; k < length; ++k) visit(sums[places[k]][lane], row[k]);
    }
  };
  if (!kernel.first) for_each_sum([](double& own, double stored) { own = stored; });
  const auto gate_of = [gates](Index i) {
    return std::min(gates.begin + i % kLanes, gates.end - 1);
  };
  kernel.fft.cpu->for_each_in_lanes(
      {0, batch.pulses * kLanes},
      [&](Index i, Complex64* room) { return product_of(batch, gate_of(i), i / kLanes, room); },
      [&](Range series, const lanes::Lanes* bins) {
        LaneSums weights;
        for (int lane = 0; lane < kLanes; ++lane)
          weights[lane] = batch.weight(series.begin / kLanes, gate_of(lane));
        add_lane_powers(bins, length, weights, sums.data());
      });
  for_each_sum([](double own, double& stored) { stored = own; });
}

void average_gate(const MeanPowerKernel& kernel, Index gate) {
  const KeptBins& kept = kernel.kept;
  float* means = kernel.power + gate * kept.count;
  if (kernel.pulses_in(gate) == 0) {
    std::fill_n(means, kept.count, std::numeric_limits<float>::quiet_NaN());
    return;
  }
  const double scale = kernel.scale(gate);
  if (kept.width == 1) {
    const double* sums = kernel.sums + gate * kept.nfft;
    const Index before_wrap = std::min(kept.count, kept.nfft - kept.fft_index(0));
    scale_sums(sums + kept.fft_index(0), scale, before_wrap, means);
    scale_sums(sums, scale, kept.count - before_wrap, means + before_wrap);
    return;
  }
  for (Index frequency = 0; frequency < kept.count; ++frequency) {
    means[frequency] = static_cast<float>(kernel.sum_of(gate, frequency) * scale);
  }
}

}  // namespace

void run_on_cpu(const SumPowerKernel& kernel, ThreadPool& pool) {
  const PulseBatch& batch = kernel.batch;
  const Fft& fft = kernel.fft;
  const Index periods = kernel.periods();
  const Index pulses = std::min(batch.pulses, kernel.period);
  const Index workers_of_period = divide_up(fft.workers, periods);
  // Fewer gates would leave too many lanes or threads idle, and fewer pulses not repay the turning.
  const bool takes_lanes = fft.cpu->side_by_side() != nullptr && pulses >= 4 &&
                           batch.gates >= std::max<Index>(2, workers_of_period) * kLanes / 3;
  // The sums of a task's gates should stay in the core's cache.
  const Index sharing =
      std::min({64 * kKiB / fft.length, Index{16}, divide_up(batch.gates, workers_of_period)});
  const Index enough = divide_up(kSamplesPerTask, pulses * std::max(batch.code_length, fft.length));
  const Index grain = takes_lanes ? kLanes : std::max(sharing, enough);
  const Index pieces = divide_up(batch.gates, grain);
  pool.for_each_on_workers(periods * pieces, fft.workers, [&](Index i, int worker) {
    const SumPowerKernel own = kernel.only(i / pieces);
    const Range gates = piece({0, batch.gates}, grain, i % pieces);
    takes_lanes ? sum_gates_in_lanes(own, gates) : sum_gates(own, gates, worker);
  });
}

void run_on_cpu(const MeanPowerKernel& kernel, ThreadPool& pool) {
  std::ranges::fill(kernel.pulses_out, kernel.pulses);
  const Index grain = divide_up(kSamplesPerTask, kernel.kept.count * kernel.kept.width);
  pool.for_each_piece(kernel.gates, grain, [&](Range gates) {
    for (Index gate = gates.begin; gate < gates.end; ++gate) average_gate(kernel, gate);
  });
}

}  // namespace gpuproc
