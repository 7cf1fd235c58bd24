#pragma once

#include <array>
#include <memory>

#include "kernels/compiled/schedule.hpp"

struct CUmod_st;
struct CUfunc_st;

namespace gpuproc::compiled {

/// A plan's kernels and tables on the current GPU.
class Kernels {
 public:
  /// Throws DeviceError if they cannot be compiled or loaded.
  explicit Kernels(const Plan& plan);

  [[nodiscard]] const Tables& tables() const { return tables_; }
  [[nodiscard]] Launcher launcher(CUstream_st* stream) const;

 private:
  Plan plan_;
  std::shared_ptr<CUmod_st> module_;
  std::array<CUfunc_st*, 4> functions_{};  ///< The function of each Stage.
  std::shared_ptr<void> memory_;
  Tables tables_{};
};

}  // namespace gpuproc::compiled
