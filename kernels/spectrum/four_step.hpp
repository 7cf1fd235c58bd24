#pragma once

#include <optional>
#include <vector>

#include "kernels/pulsed/batch.hpp"

namespace gpuproc {

/// The CPU's fused spectrum, for products without decimation. A long series is a matrix, whose
/// columns and then rows are transformed 16 at a time, one in each lane of the vector unit.
class FourStep {
 public:
  static constexpr int kLanes = 16;
  struct alignas(64) Lanes {
    float re[kLanes];
    float im[kLanes];
  };

  /// None if FFTW is faster at this length.
  [[nodiscard]] static std::optional<Extent> shape_for(Index length);
  /// The Lanes of scratch memory that each worker needs, and that the tables take.
  [[nodiscard]] static Index scratch_for(Extent shape);

  explicit FourStep(Extent shape);

  /// As SumPowerKernel.
  void add_power(const PulseBatch& batch, double* sums, bool first, Lanes* scratch, int workers,
                 ThreadPool& pool) const;

 private:
  /// A transform in place, in passes that decimate in frequency.
  struct Passes {
    explicit Passes(Index length);
    void run(Lanes* values) const;

    std::vector<int> radices;
    std::vector<Complex64> twiddles;
    std::vector<int> places;  ///< Where each frequency ends up.
  };

  void add_one(const PulseBatch& batch, Index pulse, Index gate, double* sums,
               Lanes* scratch) const;

  Extent shape_;
  Passes columns_;
  Passes rows_;
  std::vector<Lanes> twiddles_;  ///< Between the two: (groups of columns, rows).
};

}  // namespace gpuproc
