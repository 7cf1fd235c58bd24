#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/fft/lane_fft.hpp"
#include "kernels/pulse_doppler/kernel.hpp"

namespace gpuproc {
namespace {

/// Neighbouring gates share their cache lines, so a thread takes many in a row.
constexpr Index kGatesAtOnce = 64;

GPUPROC_VECTORISED void scaled_powers(const Complex64* __restrict bins, float scale, Index count,
                                      bool adds, float* __restrict out) {
  if (adds) {
    for (Index i = 0; i < count; ++i) out[i] += power(bins[i]) * scale;
    return;
  }
  for (Index i = 0; i < count; ++i) out[i] = power(bins[i]) * scale;
}

/// `stage` is a copy, so that the compiler knows that writing the series does not change it.
void gather(const DopplerStage stage, Index map, Index gate, Complex64* __restrict series) {
  // The hardware does not follow so many rows at once, so their next cache lines are asked for.
  constexpr Index kPerLine = 64 / sizeof(Complex64);
  const Complex64* column = stage.compressed + map * stage.pulses * stage.gates + gate;
  for (Index pulse = gate % kPerLine; gate + 2 * kPerLine < stage.gates && pulse < stage.pulses;
       pulse += kPerLine) {
    __builtin_prefetch(column + pulse * stage.gates + 2 * kPerLine);
  }
  for (Index pulse = 0; pulse < stage.pulses; ++pulse)
    series[pulse] = stage.input(map, pulse, gate);
}

using lanes::Half;
using lanes::half_at;
using lanes::kHalf;
using lanes::kLanes;
using lanes::Lanes;

/// Up to kLanes neighbouring gates of one map.
struct GateGroup {
  Index map;
  Range gates;
};

GPUPROC_VECTORISED void load_gates(const DopplerKernel& stage, GateGroup group, Lanes* values) {
  constexpr Index kPulsesAhead = 8;
  const auto [map, gates] = group;
  const bool is_plain = stage.taps == 1 && stage.means == nullptr && gates.size() == kLanes;
  for (Index pulse = 0; pulse < stage.fft.length; ++pulse) {
    const float weight = pulse < stage.pulses ? stage.weights[map * stage.pulses + pulse] : 0;
    Complex64 filtered[kLanes];
    const Complex64* row = filtered;
    Complex64 factors{1, 1};
    if (is_plain && weight != 0) {
      row = stage.compressed + (map * stage.pulses + pulse) * stage.gates + gates.begin;
      factors = stage.weighted(factors, weight);
      // The hardware does not follow such long strides.
      for (Index lane = 0; pulse + kPulsesAhead < stage.pulses && lane < kLanes; lane += kHalf)
        __builtin_prefetch(row + kPulsesAhead * stage.gates + lane);
    } else {
      for (Index i = 0; i < kLanes; ++i)
        filtered[i] = i < gates.size() ? stage.input(map, pulse, gates.begin + i) : Complex64{};
    }
    for (int lane = 0; lane < kLanes; lane += kHalf) {
      const lanes::Halves loaded = lanes::load(row + lane);
      half_at(values[pulse].re + lane) = loaded.re * factors.re;
      half_at(values[pulse].im + lane) = loaded.im * factors.im;
    }
  }
}

/// `places` says where in `bins` each line of the map is.
GPUPROC_VECTORISED void store_powers(const DopplerKernel& stage, GateGroup group, const Lanes* bins,
                                     const int* places) {
  const Index lines = stage.fft.length;
  const bool adds = stage.adds;
  for (int lane = 0; lane < group.gates.size(); lane += kHalf) {
    const Index first = group.gates.begin + lane;
    const Index count = std::min<Index>(kHalf, group.gates.end - first);
    float* rows = stage.power + (group.map * stage.gates + first) * lines;
    Half scales{};
    for (Index i = 0; i < count; ++i) {
      scales[lanes::kOrder[i]] =
          stage.rules[group.map * stage.rule_stride + first + i].scale * stage.share;
    }
    for (Index line = 0; line < lines; line += kHalf) {
      Half square[kHalf];
      GPUPROC_UNROLL
      for (int i = 0; i < kHalf; ++i) {
        const auto [re, im] = lanes::halves_at(bins[places[std::min(line + i, lines - 1)]], lane);
        square[i] = (re * re + im * im) * scales;
      }
      lanes::transpose(square);
      for (Index i = 0; i < count; ++i) {
        float* out = rows + i * lines + line;
        const Half& powers = square[lanes::kOrder[i]];
        if (line + kHalf <= lines) {
          half_at(out) = adds ? half_at(out) + powers : powers;
          continue;
        }
        for (Index k = 0; k < lines - line; ++k) out[k] = (adds ? out[k] : 0) + powers[k];
      }
    }
  }
}

void store_cube(const DopplerKernel& stage, GateGroup group, const Lanes* bins, const int* places) {
  for (Index i = 0; i < group.gates.size(); ++i) {
    const Index gate = group.gates.begin + i;
    const Index lane = i / kHalf * kHalf + lanes::kOrder[i % kHalf];
    const float scale = std::sqrt(stage.rules[group.map * stage.rule_stride + gate].scale);
    Complex64* out = stage.cube + (group.map * stage.gates + gate) * stage.fft.length;
    for (Index line = 0; line < stage.fft.length; ++line)
      out[line] = Complex64{bins[places[line]].re[lane], bins[places[line]].im[lane]} * scale;
  }
}

/// A pulse's gates lie side by side already, so nothing is turned before the transform.
void transform_in_lanes(const DopplerKernel& kernel, ThreadPool& pool) {
  const Index lines = kernel.fft.length;
  const lanes::LaneFft& fft = *kernel.fft.cpu->side_by_side();
  std::vector<int> places(fft.places(), fft.places() + lines);
  std::ranges::rotate(places, places.end() - lines / 2);
  const Index groups = divide_up(kernel.gates, kLanes);
  pool.for_each_piece(kernel.maps * groups, divide_up(256, lines), [&](Range some) {
    Lanes values[CpuFft::kLongestShort];
    for (Index i = some.begin; i < some.end; ++i) {
      const GateGroup group{i / groups, piece({0, kernel.gates}, kLanes, i % groups)};
      load_gates(kernel, group, values);
      fft(values);
      store_powers(kernel, group, values, places.data());
      if (kernel.cube != nullptr) store_cube(kernel, group, values, places.data());
    }
  });
}

}  // namespace

void run_on_cpu(const MeanPulseKernel& kernel, ThreadPool& pool) {
  pool.for_each_piece(kernel.maps * kernel.gates, kGatesAtOnce, [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      kernel.means[row] = kernel.mean(row / kernel.gates, row % kernel.gates);
    }
  });
}

void run_on_cpu(const DopplerKernel& kernel, ThreadPool& pool) {
  const Fft& fft = kernel.fft;
  if (fft.cpu->side_by_side() != nullptr) return transform_in_lanes(kernel, pool);
  const Range rows{0, kernel.maps * kernel.gates};
  const Index negative = fft.length / 2;
  const Index grain = std::clamp<Index>(64 * kKiB / fft.length, 1, kGatesAtOnce);
  const auto filter = [&](Index row, Complex64* room) {
    gather(kernel, row / kernel.gates, row % kernel.gates, room);
    return FftInput{room, kernel.pulses};
  };
  const auto store = [&](Index row, Complex64* bins) {
    const float scale =
        kernel.rules[row / kernel.gates * kernel.rule_stride + row % kernel.gates].scale;
    float* out = kernel.power + row * fft.length;
    scaled_powers(bins + fft.length - negative, scale * kernel.share, negative, kernel.adds, out);
    scaled_powers(bins, scale * kernel.share, fft.length - negative, kernel.adds, out + negative);
    for (Index line = 0; kernel.cube != nullptr && line < fft.length; ++line) {
      const Index bin = line < negative ? line + fft.length - negative : line - negative;
      kernel.cube[row * fft.length + line] = bins[bin] * std::sqrt(scale);
    }
  };
  pool.for_each_on_workers(divide_up(rows.size(), grain), fft.workers, [&](Index i, int worker) {
    fft.cpu->for_each(piece(rows, grain, i), fft.scratch_of(worker), filter, store);
  });
}

}  // namespace gpuproc
