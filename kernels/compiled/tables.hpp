#pragma once

#include <vector>

#include "kernels/compiled/device/job.hpp"

namespace gpuproc::compiled {

/// The contents of a plan's Tables, end to end.
class HostTables {
 public:
  explicit HostTables(const Plan& plan);

  [[nodiscard]] const std::vector<Complex64>& values() const { return values_; }
  /// The tables in a copy of values() that is aligned for a Pair.
  [[nodiscard]] Tables in(const Complex64* copy) const {
    return {reinterpret_cast<const Pair*>(copy), copy + last_pass_, copy + factors_};
  }

 private:
  void add_root(Offset exponent, Offset length);
  void add_chirp_spectrum(const Plan& plan);
  void add_matrix(Matrix matrix);

  std::vector<Complex64> values_;
  std::size_t last_pass_;
  std::size_t factors_;
};

}  // namespace gpuproc::compiled
