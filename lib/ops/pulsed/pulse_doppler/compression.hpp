#pragma once

#include "device/device.hpp"
#include "ops/pulsed/periods/pulse_feed.hpp"

namespace gpuproc {

/// Some neighbouring gates, and the samples from which they are compressed.
struct GateTile {
  std::shared_ptr<const GateSet> set;  ///< Its columns are the offsets of CompressKernel.
  std::vector<int> gate_at;
};

/// How a job's pulses are compressed on one device. The FFT's segments lie on one grid over the
/// samples of all gates, so that rounding does not depend on how the gates are split. A sweep is
/// one segment.
class Compression {
 public:
  /// It refers to `periods`.
  Compression(const Periods& periods, Backend backend, bool allow_fused);

  /// 0 if direct sums are faster.
  [[nodiscard]] Index fft_length() const { return fft_length_; }
  [[nodiscard]] bool is_fused() const { return is_fused_; }
  /// Upper bounds for a tile of that many gates.
  [[nodiscard]] Index most_samples(Index gates) const;
  [[nodiscard]] Index most_segments(Index gates) const {
    return periods_.train().sweep ? 1 : divide_up(most_samples(gates), hop());
  }

  [[nodiscard]] GateTile tile_of(Range gates) const;

 private:
  [[nodiscard]] Index hop() const {
    return fft_length_ == 0 ? 1 : fft_length_ - periods_.train().code_length + 1;
  }

  const Periods& periods_;
  Index fft_length_ = 0;
  bool is_fused_ = false;
};

}  // namespace gpuproc
