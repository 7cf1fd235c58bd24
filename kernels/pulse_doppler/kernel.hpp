#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "kernels/fft/fft.hpp"

/// The stages of a pulse-Doppler processor. A *map* is one period's gates by its lines.
namespace gpuproc {

/// out[p][g] = sum over j of samples[p][offsets[g] + j] * conj(codes[p][j]).
///
/// By FFT, the samples are cut into *segments* of fft.length that overlap by the code's length less
/// one, and each yields the sums that lie wholly inside it.
struct CompressKernel {
  const Complex64* samples;
  Index sample_count;  ///< The samples in a pulse. The next pulse's follow at once.
  Index pulses;
  const Complex64* codes;
  Index code_count;  ///< 1, or one for each pulse.
  Index code_length;
  const Index* offsets;  ///< In ascending order.
  const int* gate_at;    ///< For each sample, the gate with that offset, or -1.
  Index gates;
  Fft fft;             ///< With a length of 0, the sums are taken directly.
  Complex64* spectra;  ///< Room for those of the codes, CpuFft::padded(fft.length) each.
  bool has_spectra;    ///< An earlier launch has left them there.
  Complex64* out;

  /// From one segment to the next.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index hop() const { return fft.length - code_length + 1; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index segments() const {
    return (sample_count - code_length) / hop() + 1;
  }
};

/// means[m][g] = sum over p of shares[m][p] * compressed[m][p][g].
struct MeanPulseKernel {
  const Complex64* compressed;
  const float* shares;  ///< Where one is 0, the pulse is not read.
  Index maps;
  Index pulses;
  Index gates;
  Complex64* means;

  [[nodiscard]] GPUPROC_HOST_DEVICE Complex64 mean(Index map, Index gate) const {
    Complex128 sum{};
    for (Index pulse = map * pulses; pulse < (map + 1) * pulses; ++pulse) {
      if (shares[pulse] == 0) continue;
      const Complex64 value = compressed[pulse * gates + gate];
      sum = sum + Complex128{value.re, value.im} * double{shares[pulse]};
    }
    return {static_cast<float>(sum.re), static_cast<float>(sum.im)};
  }
};

/// How one gate of a map is scaled and tested.
struct alignas(16) GateRule {
  float scale;          ///< The factor on the gate's powers; NaN if it has no data.
  float threshold;      ///< On a cell's power over the mean of its training cells.
  float cells;          ///< The number of those.
  std::int16_t before;  ///< The gates with data next to it on either side, as far as they matter.
  std::int16_t after;
};

/// The gates with data on either side of one, up to a limit.
struct Reach {
  int before;
  int after;
};

[[nodiscard]] GPUPROC_HOST_DEVICE Reach reach_of(GateRule rule, int most) {
  return {std::min<int>(rule.before, most), std::min<int>(rule.after, most)};
}

/// The canceller, the window and the FFT across pulses: power[m][g][k], with zero in the middle.
struct DopplerStage {
  const Complex64* compressed;  ///< [map][pulse][gate]
  Index maps;
  Index pulses;
  Index gates;
  const Complex64* means;  ///< Subtracted from each pulse, unless null.
  int taps;                ///< The canceller's taps; 1 for none. Its output p starts at pulse p.
  const float* weights;    ///< [map][pulse], of those outputs. Where one is 0, nothing counts.
  bool mirrored;           ///< Frequencies change their sign.
  const GateRule* rules;
  Index rule_stride;  ///< From map to map; 0 if they share their rules.
  float* power;
  /// The power is the mean over the channels: each adds this share, and the first starts from zero.
  float share = 1;
  bool adds = false;
  Complex64* cube = nullptr;  ///< If set, it gets the complex values, laid out as the power is.

  /// What is transformed.
  [[nodiscard]] GPUPROC_HOST_DEVICE Complex64 input(Index map, Index pulse, Index gate) const {
    const float weight = pulse < pulses ? weights[map * pulses + pulse] : 0;
    if (weight == 0) return {0, 0};
    const Complex64* first = compressed + (map * pulses + pulse) * gates + gate;
    Complex64 value = *first;
    if (means != nullptr) value = value - means[map * gates + gate];
    if (taps == 2) value = first[gates] - value;
    if (taps == 3) value = (first[2 * gates] - first[gates]) - (first[gates] - value);
    return weighted(value, weight);
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Complex64 weighted(Complex64 value, float weight) const {
    return {value.re * weight, value.im * (mirrored ? -weight : weight)};
  }
};

struct DopplerKernel : DopplerStage {
  Fft fft;
};

/// Cells on each side of the one under test.
struct CfarWindow {
  static constexpr int kMostReach = 64;

  int guard_gates;
  int guard_lines;
  int reach_gates;    ///< Guard and training cells together.
  int reach_lines;    ///< It does not meet itself around the map.
  int lag_gates = 0;  ///< The gates between the complex values of a hit's Surroundings; 0 for none.
};

/// The amplitudes of the cells next to a peak, in 254ths of its own: those of the gates before and
/// after it, and then those of the lines.
struct CellsBeside {
  static constexpr std::uint8_t kMissing = 255;
  std::uint8_t steps[2][2];

  [[nodiscard]] GPUPROC_HOST_DEVICE static std::uint8_t step_of(float share_of_power) {
    return static_cast<std::uint8_t>(::rintf(254 * ::sqrtf(share_of_power)));
  }
  [[nodiscard]] bool has_gates() const { return std::max(steps[0][0], steps[0][1]) != kMissing; }
  [[nodiscard]] std::array<double, 2> shares(int axis) const {
    return {steps[axis][0] / 254.0, steps[axis][1] / 254.0};
  }
};

struct Hit {
  std::uint32_t cell;  ///< In the row-major [map][tested gate][line].
  float snr;
  float power;
  CellsBeside beside;
};

/// Cell-averaging CFAR. It appends each local maximum over its threshold to `hits`, in any order.
/// None lies beside another or within its guard, which bounds the room that they need.
///
/// The training cells are summed as columns, and never as a difference of two boxes, in which a
/// strong target would leave a rounding error larger than the noise.
struct CfarKernel {
  const float* power;
  Index maps;
  Index gates;
  Index lines;
  Range tested;  ///< The other gates only lend their cells.
  CfarWindow window;
  const GateRule* rules;
  const float* lifts;  ///< For each line, a factor on the noise that its training cells show.
  bool shares_rules;   ///< All maps have the first one's rules and lifts.
  std::uint32_t* count;
  Hit* hits;

  [[nodiscard]] GPUPROC_HOST_DEVICE GateRule rule_of(Index map, Index gate) const {
    return rules[(shares_rules ? 0 : map * gates) + gate];
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE const float* lifts_of(Index map) const {
    return lifts + (shares_rules ? 0 : map * lines);
  }

  struct Cell {
    Index map;
    Index gate;
    Index line;
  };
  [[nodiscard]] GPUPROC_HOST_DEVICE Cell cell_of(const Hit& hit) const {
    const Index row = hit.cell / lines;
    return {row / tested.size(), tested.begin + row % tested.size(), hit.cell % lines};
  }

  /// True for the largest cell among its neighbours and its guard cells, which hold a target's
  /// first sidelobes. Of equal ones, the first counts. `row` is the gate's.
  [[nodiscard]] GPUPROC_HOST_DEVICE bool is_peak(const float* row, Index line,
                                                 GateRule rule) const {
    const Reach near = reach_of(rule, std::max(window.guard_gates, 1));
    const int near_lines = lines > 1 ? std::max(window.guard_lines, 1) : 0;
    const float* others = row - near.before * lines;
    for (int i = 0; i <= near.before + near.after; ++i, others += lines) {
      for (Index j = line - near_lines; j <= line + near_lines; ++j) {
        const float other = others[j < 0 ? j + lines : j < lines ? j : j - lines];
        const bool is_earlier = i < near.before || (i == near.before && j < line);
        if (is_earlier ? other >= row[line] : other > row[line]) return false;
      }
    }
    return true;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Hit hit_at(Index map, Index gate, Index line, float snr) const {
    const float* row = power + (map * gates + gate) * lines;
    const GateRule rule = rule_of(map, gate);
    const auto step = [row, line](bool exists, Index place) {
      return exists ? CellsBeside::step_of(row[place] / row[line]) : CellsBeside::kMissing;
    };
    return {static_cast<std::uint32_t>((map * tested.size() + gate - tested.begin) * lines + line),
            snr,
            row[line],
            {{{step(rule.before > 0, line - lines), step(rule.after > 0, line + lines)},
              {step(true, line > 0 ? line - 1 : lines - 1),
               step(true, line + 1 < lines ? line + 1 : 0)}}}};
  }
};

/// The lengths that the GPU transforms in the same kernel as the rest of the stage.
constexpr Index kFusedSegments[] = {1024, 4096, 8192};
constexpr Index kFusedDopplerLengths[] = {64, 100, 128, 200, 256, 512, 1024};

void run_on_cpu(const CompressKernel& kernel, ThreadPool& pool);
void run_on_cpu(const MeanPulseKernel& kernel, ThreadPool& pool);
void run_on_cpu(const DopplerKernel& kernel, ThreadPool& pool);
void run_on_cpu(const CfarKernel& kernel, ThreadPool& pool);
void run_on_cuda(const CompressKernel& kernel, CUstream_st* stream);
void run_on_cuda(const MeanPulseKernel& kernel, CUstream_st* stream);
void run_on_cuda(const DopplerKernel& kernel, CUstream_st* stream);
void run_on_cuda(const CfarKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
