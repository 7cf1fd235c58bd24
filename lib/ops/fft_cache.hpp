#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "kernels/fft/cpu_fft.hpp"

namespace gpuproc {

/// Transforms on the host, with one plan for each length. Safe for several threads.
class FftCache {
 public:
  [[nodiscard]] std::vector<Complex64> transform(std::vector<Complex64> series) {
    std::unique_lock lock(mutex_);
    const CpuFft& fft = plans_.try_emplace(length_of(series), length_of(series)).first->second;
    lock.unlock();
    return fft(std::move(series));
  }

 private:
  std::mutex mutex_;
  std::map<Index, CpuFft> plans_;
};

}  // namespace gpuproc
