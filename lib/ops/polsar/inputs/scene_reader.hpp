#pragma once

#include "core/thread_pool.hpp"
#include "ops/polsar/inputs/matrix_gains.hpp"

namespace gpuproc::polsar {

/// Reads rows of a scene into one buffer, as kernels take them, with gains and calibration applied.
class SceneReader {
 public:
  /// With `blank_invalid`, samples that the scene keeps out of averages are read as zero or NaN.
  SceneReader(Scene scene, MatrixKind kind, Range columns, bool blank_invalid);

  [[nodiscard]] Index bytes(Index rows) const { return offsets(rows).back(); }

  /// Pixels::data is left for the caller, who knows where the buffer is on the device.
  [[nodiscard]] Pixels read(Range rows, std::byte* buffer, ThreadPool& pool) const;

 private:
  /// That of each array, and then the end.
  [[nodiscard]] std::vector<Index> offsets(Index rows) const;
  void calibrate(Range rows, std::byte* buffer, ThreadPool& pool) const;
  void blank_masked(Range rows, std::byte* buffer) const;
  void blank_outside_ranges(Range rows, const std::vector<Complex64*>& channels) const;

  Scene scene_;
  MatrixKind kind_;
  Range columns_;
  std::vector<MatrixArray> arrays_;
  MatrixGains gains_;
};

}  // namespace gpuproc::polsar
