#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "kernels/fft/fft.hpp"

namespace gpuproc {

/// Transforms on the host, with one plan for each length. Safe for several threads.
class FftCache {
 public:
  [[nodiscard]] std::vector<Complex64> transform(std::vector<Complex64> series) {
    std::unique_lock lock(mutex_);
    const CpuFft& fft =
        plans_.try_emplace(length_of(series), length_of(series), false).first->second;
    lock.unlock();
    std::vector<Complex64> bins(series.size());
    fft(series.data(), bins.data());
    return bins;
  }

 private:
  std::mutex mutex_;
  std::map<Index, CpuFft> plans_;
};

}  // namespace gpuproc
