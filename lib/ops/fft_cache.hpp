#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "kernels/fft/cpu_fft.hpp"

namespace gpuproc {

/// Transforms on the host, with one plan for each length. Safe for several threads.
class FftCache {
 public:
  /// A loop over many series asks once, since threads would otherwise wait for each other here.
  [[nodiscard]] const CpuFft& plan(Index length) {
    const std::scoped_lock lock(mutex_);
    return plans_.try_emplace(length, length).first->second;
  }

  [[nodiscard]] std::vector<Complex64> transform(std::vector<Complex64> series) {
    const CpuFft& fft = plan(length_of(series));
    return fft(std::move(series));
  }

 private:
  std::mutex mutex_;
  std::map<Index, CpuFft> plans_;
};

}  // namespace gpuproc
