#pragma once

#include <array>

#include "core/index.hpp"

/// How a receiver samples an echo that lies between two samples. A *response* is one of a few
/// filters, of which a fit takes the one that suits the samples best.
namespace gpuproc::detect {

constexpr Index kHalfTaps = 8;
constexpr Index kTaps = 2 * kHalfTaps;
/// Taps are linear in the delay between this many nodes for each sample.
constexpr Index kDelayNodes = 64;

/// It passes the whole band unchanged, and so gives what a map's own filter gives.
constexpr Index kPlainResponse = 0;
/// A receiver that integrates over each sample shares a value of the code between two of them.
constexpr Index kSharingResponse = 1;
[[nodiscard]] Index response_count();

/// An echo is the sum over k of weights[k] times the code, delayed by first + k samples.
struct Taps {
  Index first;
  std::array<double, kTaps> weights;
};

[[nodiscard]] Taps taps_of(Index response, double delay);

}  // namespace gpuproc::detect
