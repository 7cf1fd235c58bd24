#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "kernels/fft/fft_input.hpp"

namespace gpuproc {
namespace lanes {
struct Lanes;
class LaneFft;
class SplitFft;
}  // namespace lanes

/// The CPU's forward transform, which any number of threads may run at once. Its results are the
/// same on every CPU, and do not depend on which series are transformed together.
class CpuFft {
 public:
  /// Series up to this length may go side by side, on the stack.
  static constexpr Index kLongestShort = 512;

  /// Complex values of memory.
  struct Needs {
    /// The scratch memory of each thread, aligned to 64 bytes. It starts with room for a series.
    Index scratch;
    Index tables;
  };
  [[nodiscard]] static Needs needs(Index length);

  /// The room for a series that keeps the next one aligned.
  [[nodiscard]] static constexpr Index padded(Index length) { return round_up(length, 16); }

  explicit CpuFft(Index length);
  ~CpuFft();

  [[nodiscard]] Index scratch() const { return scratch_; }

  /// The transform of 16 series at once; null if they are too long for that to pay.
  [[nodiscard]] const lanes::LaneFft* side_by_side() const { return side_by_side_.get(); }

  /// `bins` may be the input's values, and either may be the start of `scratch`.
  void operator()(const FftInput& input, Complex64* bins, Complex64* scratch) const;
  /// Transforms `series` in memory that it allocates itself, for callers that are not in a hurry.
  [[nodiscard]] std::vector<Complex64> operator()(std::vector<Complex64> series) const;
  [[nodiscard]] std::vector<Complex64> bins_of(const FftInput& input) const;

  /// Gives the input of series `i`, which it may form in `room`.
  using Describe = std::function<FftInput(Index i, Complex64* room)>;
  /// Takes the bins of series `i`, and may overwrite them.
  using Use = std::function<void(Index i, Complex64* bins)>;
  /// Transforms many series, and uses their bins in order. Short ones go through the vector unit
  /// side by side.
  void for_each(Range series, Complex64* scratch, const Describe& describe, const Use& use) const;

  /// Takes the bins of some series, one in each lane. The LaneFft has their places.
  using UseLanes = std::function<void(Range series, const lanes::Lanes* bins)>;
  /// As for_each(), for a length that goes side_by_side(). It is fastest where neighbouring series
  /// share their factors.
  void for_each_in_lanes(Range series, const Describe& describe, const UseLanes& use) const;

 private:
  Index length_;
  Index scratch_;
  std::unique_ptr<const lanes::LaneFft> side_by_side_;
  std::unique_ptr<const lanes::SplitFft> split_;
  /// Only for Bluestein's method, in which the split transforms a longer convolution.
  std::vector<Complex64> chirp_;
  std::vector<Complex64> chirp_spectrum_;
};

}  // namespace gpuproc
