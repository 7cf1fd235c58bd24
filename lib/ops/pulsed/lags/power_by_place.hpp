#pragma once

#include <vector>

#include "core/index.hpp"

namespace gpuproc {

/// The mean power of a period's samples by their *place*: how long after the last sent sample they
/// were received. A product's variance is that of one of its places times that of the other.
class PowerByPlace {
 public:
  /// Later places count only towards the mean of all.
  explicit PowerByPlace(Index places) : sums_(places + 1), counts_(places + 1) {}

  void add(Index place, double power) {
    sums_[place] += power;
    ++counts_[place];
  }

  void add(const PowerByPlace& other) {
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      sums_[i] += other.sums_[i];
      counts_[i] += other.counts_[i];
    }
  }

  /// 1 if there is no power at all.
  [[nodiscard]] double mean() const {
    double sum = 0;
    Index count = 0;
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      sum += sums_[i];
      count += counts_[i];
    }
    return sum > 0 ? sum / static_cast<double>(count) : 1;
  }

  /// mean() over each place's power. It is 0 where the receiver gave only zeros, and 1 where there
  /// are too few samples: weights that follow the noise would bias the result.
  void write_inverses(double* inverses) const {
    constexpr Index kFewest = 100;
    const double overall = mean();
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      const double inverse =
          sums_[i] > 0 ? overall * static_cast<double>(counts_[i]) / sums_[i] : 0;
      inverses[i] = counts_[i] < kFewest ? 1 : inverse;
    }
  }

 private:
  std::vector<double> sums_;
  std::vector<Index> counts_;
};

}  // namespace gpuproc
