#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "core/complex.hpp"
#include "core/index.hpp"

namespace gpuproc {

/// Random numbers addressed by position, so that they do not depend on chunking or threads.
class RandomField {
 public:
  /// Fields with one seed and different `stream`s are independent.
  explicit RandomField(Index seed, Index stream = 0)
      : key_(mix(mix(static_cast<std::uint64_t>(seed)) + static_cast<std::uint64_t>(stream))) {}

  [[nodiscard]] std::uint64_t bits(Index position) const {
    return mix(key_ + static_cast<std::uint64_t>(position) * kGoldenGamma);
  }

  /// Circular Gaussian noise of mean power 1.
  [[nodiscard]] Complex64 noise(Index position) const {
    const std::uint64_t random = bits(position);
    const float uniform = (static_cast<float>(random >> 24U) + 0.5F) * 0x1p-40F;
    const float angle =
        static_cast<float>(random & 0xffffffU) * 0x1p-23F * std::numbers::pi_v<float>;
    return Complex64{std::cos(angle), std::sin(angle)} * std::sqrt(-std::log(uniform));
  }

  /// The SplitMix64 finaliser.
  static constexpr std::uint64_t mix(std::uint64_t x) {
    x += kGoldenGamma;
    x = (x ^ x >> 30U) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27U) * 0x94d049bb133111ebU;
    return x ^ x >> 31U;
  }

 private:
  static constexpr std::uint64_t kGoldenGamma = 0x9e3779b97f4a7c15U;

  std::uint64_t key_;
};

}  // namespace gpuproc
