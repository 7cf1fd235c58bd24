#pragma once

#include <numbers>

#include "selftest/check.hpp"

namespace gpuproc::doppler {

constexpr double kTurn = 2 * std::numbers::pi;

/// The power of a discrete Fourier transform, by recursion over the length's prime factors.
class ExactPower {
 public:
  explicit ExactPower(Index length) : roots_(length) {
    for (Index k = 0; k < length; ++k) {
      roots_[k] = std::polar(1.0, -kTurn * static_cast<double>(k) / static_cast<double>(length));
    }
  }

  std::vector<double> operator()(std::vector<Exact> series) const {
    std::vector<Exact> bins(series.size());
    std::vector<Exact> spare(series.size());
    transform(series.data(), 1, bins.data(), spare.data());
    std::vector<double> powers(bins.size());
    std::transform(bins.begin(), bins.end(), powers.begin(),
                   [](Exact bin) { return (bin * std::conj(bin)).real(); });
    return powers;
  }

 private:
  void transform(const Exact* series, Index stride, Exact* bins, Exact* spare) const {
    const Index length = length_of(roots_) / stride;
    if (length == 1) {
      *bins = *series;
      return;
    }
    Index factor = 2;
    while (length % factor != 0) ++factor;
    const Index part = length / factor;
    for (Index r = 0; r < factor; ++r) {
      transform(series + r * stride, stride * factor, spare + r * part, bins + r * part);
    }
    for (Index k = 0; k < length; k += part) {
      for (Index i = 0; i < part; ++i) {
        Exact sum = spare[(factor - 1) * part + i];
        for (Index r = factor - 2; r >= 0; --r) {
          sum = sum * roots_[(k + i) * stride] + spare[r * part + i];
        }
        bins[k + i] = sum;
      }
    }
  }

  std::vector<Exact> roots_;
};

}  // namespace gpuproc::doppler
