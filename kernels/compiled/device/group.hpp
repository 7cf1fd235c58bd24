#pragma once

#include "kernels/compiled/device/dft.hpp"
#include "kernels/compiled/device/job.hpp"

namespace gpuproc::compiled {

struct PulseInputs {
  const Complex64* samples;  ///< The pulse's samples, or its rows if a kernel has split them.
  const Complex64* codes;
};

/// The rows that a block has at one time. One past the job's last gate repeats that gate, and its
/// result is dropped.
template <const Plan& P>
class Group {
 public:
  GPUPROC_FUSED Group(const Job& job, int number) : job_(job), first_row_(number * P.rows) {}

  [[nodiscard]] GPUPROC_FUSED int way(int row) const { return in_job(row) % P.ways; }
  [[nodiscard]] GPUPROC_FUSED bool exists(int row, int layer) const {
    return wanted_gate(row, layer) < job_.gates;
  }
  [[nodiscard]] GPUPROC_FUSED int gate(int row, int layer) const {
    return exists(row, layer) ? wanted_gate(row, layer) : job_.gates - 1;
  }

  /// Where a row's inputs start in those of its pulse.
  [[nodiscard]] GPUPROC_FUSED Offset start(int row, int layer) const {
    if constexpr (P.split) return (Offset{gate(row, layer)} * P.ways + way(row)) * kScratchStride;
    return job_.start_of(gate(row, layer), P.samples);
  }
  [[nodiscard]] GPUPROC_FUSED Complex64* scratch(int pulse) const {
    return job_.scratch + Offset{pulse} * job_.gates * P.ways * kScratchStride;
  }
  [[nodiscard]] GPUPROC_FUSED PulseInputs inputs(int pulse) const {
    return after({P.split ? job_.scratch : job_.samples, job_.codes}, pulse);
  }
  [[nodiscard]] GPUPROC_FUSED PulseInputs after(PulseInputs first, int pulses) const {
    const Offset stride =
        P.split ? Offset{job_.gates} * P.ways * kScratchStride : job_.sample_stride;
    return {first.samples + pulses * stride, first.codes + pulses * job_.code_stride};
  }
  [[nodiscard]] GPUPROC_FUSED const Complex64* code(PulseInputs pulse, int row) const {
    return pulse.codes + Offset{way(row)} * Constant<P.code().size()>::kValue;
  }

 private:
  static constexpr int kScratchStride = P.scratch_stride();

  [[nodiscard]] GPUPROC_FUSED unsigned in_job(int row) const { return first_row_ + row; }
  [[nodiscard]] GPUPROC_FUSED int wanted_gate(int row, int layer) const {
    return static_cast<int>(in_job(row) / P.ways) * P.layers + layer;
  }

  const Job& job_;
  int first_row_;
};

/// What a thread loads for one DFT of the first pass: the values number Pencil::inner + i * span.
template <const Plan& P>
class FirstInputs {
 public:
  static constexpr int kRadix = P.radix[0];
  enum class Share { ahead, rest };

  template <Share S>
  GPUPROC_FUSED void load_samples(const Complex64* row, int inner) {
    load_share<S>(row, inner, samples_);
  }
  template <Share S>
  GPUPROC_FUSED void load_code(const Complex64* code, int inner) {
    if constexpr (P.paired_code) {
      load_pairs<S>(reinterpret_cast<const Pair*>(code) + inner);
    } else if constexpr (!P.split) {
      load_share<S>(code, inner, code_);
    }
  }

  template <class Midway>
  GPUPROC_FUSED void transform(Complex64 (&x)[kRadix], const Midway& midway) const {
    Complex64 code[kRadix] = {};
    GPUPROC_UNROLL
    for (int i = 0; i < kRadix; ++i) {
      x[i] = samples_[i];
      code[i] = code_[i];
    }
    if constexpr (kCount > kRadix) {
      GPUPROC_UNROLL
      for (int i = 0; i < kCount; ++i) {
        x[i % kRadix] = i < kRadix ? samples_[i] * code_[i]
                                   : fused::multiply_add(samples_[i], code_[i], x[i % kRadix]);
      }
    }
    dft<P.first_dft()>(x, code, midway);
  }

 private:
  static constexpr int kSpan = P.span(0);
  static constexpr int kInRow = P.split ? P.row_bins() : P.samples;
  static constexpr int kCount = P.first_values();
  static constexpr int kRoom = kCount > kRadix ? kCount : kRadix;
  static constexpr int kColumns = P.columns();

  template <Share S>
  GPUPROC_FUSED static void load_share(const Complex64* row, int inner, Complex64 (&to)[kRoom]) {
    GPUPROC_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if ((i % kColumns < P.ahead) != (S == Share::ahead)) continue;
      const bool inside = (i + 1) * kSpan <= kInRow || i * kSpan + inner < kInRow;
      to[i] = inside ? load(row + inner + Offset{i} * kSpan) : Complex64{0, 0};
    }
  }

  template <Share S>
  GPUPROC_FUSED void load_pairs(const Pair* pairs) {
    fused::for_constants<0, P.code().pairs()>([&]<int I>(Constant<I> /*pair*/) {
      constexpr int kFirst = P.code().value_in(I, 0);
      constexpr int kSecond = P.code().value_in(I, 1);
      if constexpr ((kFirst % kColumns < P.ahead) == (S == Share::ahead)) {
        const Pair pair = load(pairs + Constant<I * P.code().pair_stride()>::kValue);
        code_[kFirst] = pair.first;
        if constexpr (kSecond < kCount) code_[kSecond] = pair.second;
      }
    });
  }

  Complex64 samples_[kRoom] = {};
  Complex64 code_[kRoom] = {};
};

}  // namespace gpuproc::compiled
