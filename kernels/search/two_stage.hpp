#pragma once

#include "kernels/search/kernel.hpp"

/// The search in two stages: an FFT within each pulse, then for each of its bins a sum across the
/// pulses, at fine offsets from the bin's frequency and for each acceleration. docs/search.md has
/// the derivation. Times count decimated samples (*blocks*), frequencies are turns a block, and a
/// *chirp* c stands for the phase c t^2.
namespace gpuproc {

/// Offsets are summed this many at a time, and their number is a multiple of it.
constexpr int kOffsetsAtOnce = 16;

/// The cells of one period, for one group of neighbouring accelerations.
struct TwoStageCells {
  int pulses = 1;
  int blocks = 1;  ///< The decimated blocks in a pulse.
  int nfft = 1;
  BinWindow bins;
  int offsets = kOffsetsAtOnce;
  double offset_step = 0;
  int chirps = 1;
  double first_chirp = 0;
  double chirp_step = 0;
  /// The rows of delays that a target passes for each turn of its phase.
  double rows_per_turn = 0;
  int reach = 0;                   ///< The most rows that it is followed, either way.
  const double* starts = nullptr;  ///< The time at which each pulse starts.
  double middle = 0;  ///< The middle of the period. A bin's frequency holds at this time.

  [[nodiscard]] GPUPROC_HOST_DEVICE double chirp(double i) const {
    return first_chirp + i * chirp_step;
  }
  /// The first stage removes this one; the second, what each of the group differs from it.
  [[nodiscard]] GPUPROC_HOST_DEVICE double central_chirp() const {
    return chirp((chirps - 1) / 2.0);
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE double offset(int i) const {
    return (i - offsets / 2.0) * offset_step;
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE double frequency(int place) const {
    return static_cast<double>(bins.first + place) / nfft;
  }
  /// The time from the middle of the period to the middle of a pulse.
  [[nodiscard]] GPUPROC_HOST_DEVICE double time_of(int pulse) const {
    return starts[pulse] + (blocks - 1) / 2.0 - middle;
  }
};

/// All that depends on the pulses' times. Each table has a row for each pulse.
struct TwoStageTables {
  Complex64* dechirps;   ///< For each block: removes the central chirp.
  Complex64* rotations;  ///< For each bin: refers its phase to the period's start.
  int* shifts;           ///< For each bin: the rows that its velocity has passed by then.
  Complex64* chirps;     ///< The factors for each acceleration of the group.
  float* offsets;        ///< The real parts for all offsets, then the imaginary ones.
};

struct TablesKernel {
  TwoStageCells cells;
  TwoStageTables tables;

  [[nodiscard]] Index columns() const {
    return std::max({cells.blocks, cells.bins.count, cells.chirps, cells.offsets});
  }

  GPUPROC_HOST_DEVICE void operator()(Index pulse, Index column) const {
    const int i = static_cast<int>(column);
    const double start = cells.starts[pulse];
    const double time = cells.time_of(static_cast<int>(pulse));
    const double central = cells.central_chirp();
    if (i < cells.blocks) {
      const double t = start + i - cells.middle;
      tables.dechirps[pulse * cells.blocks + i] = phasor(central * t * t);
    }
    if (i < cells.bins.count) {
      tables.rotations[pulse * cells.bins.count + i] = phasor(-cells.frequency(i) * start);
      const double turns = (cells.frequency(i) + central * (2 * cells.middle - start)) * start;
      const double rows =
          ::fmin(::fmax(::rint(turns * cells.rows_per_turn), -cells.reach), cells.reach);
      tables.shifts[pulse * cells.bins.count + i] = static_cast<int>(rows);
    }
    if (i < cells.chirps) {
      tables.chirps[pulse * cells.chirps + i] = phasor((cells.chirp(i) - central) * time * time);
    }
    if (i < cells.offsets) {
      const Complex64 turn = phasor(-cells.offset(i) * time);
      tables.offsets[2 * pulse * cells.offsets + i] = turn.re;
      tables.offsets[(2 * pulse + 1) * cells.offsets + i] = turn.im;
    }
  }
};

/// The first stage: from `series` (rows, pulses, blocks) to `spectra` (rows, pulses, bins).
struct PulseSpectraKernel {
  TwoStageCells cells;
  TwoStageTables tables;
  const Complex64* series;
  Index rows;
  Fft fft;
  Complex64* spectra;
};

/// The second stage. It writes a gate's peak if that beats those of the earlier groups.
///
/// No sum across the pulses exceeds the sum of their magnitudes. In noise that bound rules out most
/// bins once a few have been tried, and the result is the same as if all had been.
struct AcrossPulsesKernel {
  TwoStageCells cells;
  TwoStageTables tables;
  const Complex64* series;
  const Complex64* spectra;
  const Index* gate_rows;  ///< The row of each gate's own delay; only read if `cells.reach` > 0.
  Index gates;
  bool first_group;
  float* best;  ///< The power of each gate's peak, from group to group.

  const double* accelerations;  ///< The acceleration of each chirp in this group.
  double velocity_per_frequency;
  /// Evenly spaced pulses make frequencies this far apart alike in the second stage; 0 if none are.
  double repeat;
  double lowest;  ///< The lowest frequency that was asked for, at the period's start.
  double highest;
  double scale;  ///< The factor by which powers are multiplied.
  Index valid_pulses;
  float* power;
  float* velocity;
  float* acceleration;
  float* noise;
  Index* pulses_out;  ///< Gets `valid_pulses`, unless it is null.

  [[nodiscard]] GPUPROC_HOST_DEVICE Index row_of(Index gate) const {
    return cells.reach == 0 ? gate : gate_rows[gate];
  }

  /// What a pulse holds at bin `place`, in the row that a target at bin `followed` has reached.
  [[nodiscard]] GPUPROC_HOST_DEVICE Complex64 value(Index row, int pulse, int place,
                                                    int followed) const {
    const Index shift =
        cells.reach == 0 ? 0 : tables.shifts[Index{pulse} * cells.bins.count + followed];
    return spectra[((row + shift) * cells.pulses + pulse) * cells.bins.count + place];
  }

  /// The most power that a sum of magnitudes allows, with room for rounding.
  [[nodiscard]] GPUPROC_HOST_DEVICE float bound_of(float magnitudes) const {
    return magnitudes * magnitudes * (1 + 4e-7F * static_cast<float>(cells.pulses + 8));
  }

  /// `peak.bin` counts offsets: place * offsets + offset.
  GPUPROC_HOST_DEVICE void write(Index gate, Peak peak, double energy) const {
    if (first_group) noise[gate] = static_cast<float>(energy * scale);
    if (!first_group && !(peak.power > best[gate])) return;
    best[gate] = peak.power;
    // Only samples that overflowed leave no peak at all.
    power[gate] = peak.power < 0 ? std::numeric_limits<float>::infinity()
                                 : static_cast<float>(peak.power * scale);
    velocity[gate] =
        static_cast<float>(start_frequency(row_of(gate), peak) * velocity_per_frequency + 0.0);
    acceleration[gate] = static_cast<float>(accelerations[peak.chirp]);
  }

 private:
  /// A peak's frequency at the period's start. Among the peak's repeats, this takes the one nearest
  /// to the frequency that is seen within the pulses.
  [[nodiscard]] GPUPROC_HOST_DEVICE double start_frequency(Index row, Peak peak) const {
    const int place = peak.bin / cells.offsets;
    const double drift = 2 * cells.chirp(peak.chirp) * cells.middle;
    const double found = cells.frequency(place) + cells.offset(peak.bin % cells.offsets) + drift;
    if (repeat == 0) return found;
    // A single block says nothing of that frequency, and the smallest speed is taken.
    double aim = cells.nfft == 1 ? 0 : cells.frequency(place) + between_bins(row, peak) + drift;
    const double inset = ::fmin(repeat, highest - lowest) / 2;
    aim = ::fmin(::fmax(aim, lowest + inset), highest - inset);
    return found + ::rint((aim - found) / repeat) * repeat;
  }

  /// The top of a parabola through the peak and the same cell at the two neighbouring bins.
  [[nodiscard]] GPUPROC_HOST_DEVICE double between_bins(Index row, Peak peak) const {
    const int place = peak.bin / cells.offsets;
    const int count = cells.bins.count;
    if (count < cells.nfft && (place == 0 || place == count - 1)) return 0;
    double heights[3];
    for (int side = -1; side <= 1; ++side) {
      const double offset =
          cells.offset(peak.bin % cells.offsets) - static_cast<double>(side) / cells.nfft;
      Complex64 sum{};
      for (int pulse = 0; pulse < cells.pulses; ++pulse) {
        sum = sum + value(row, pulse, (place + side + count) % count, place) *
                        tables.chirps[Index{pulse} * cells.chirps + peak.chirp] *
                        phasor(-offset * cells.time_of(pulse));
      }
      heights[side + 1] = ::hypot(double{sum.re}, double{sum.im});
    }
    const double curvature = 2 * heights[1] - heights[0] - heights[2];
    if (!(curvature > 0)) return 0;
    return ::fmin(::fmax((heights[2] - heights[0]) / (2 * curvature), -1.0), 1.0) / cells.nfft;
  }
};

void run_on_cpu(const TablesKernel& kernel, ThreadPool& pool);
void run_on_cuda(const TablesKernel& kernel, CUstream_st* stream);
void run_on_cpu(const PulseSpectraKernel& kernel, ThreadPool& pool);
void run_on_cuda(const PulseSpectraKernel& kernel, CUstream_st* stream);
void run_on_cpu(const AcrossPulsesKernel& kernel, ThreadPool& pool);
void run_on_cuda(const AcrossPulsesKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
