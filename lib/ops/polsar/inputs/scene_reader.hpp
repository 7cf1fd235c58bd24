#pragma once

#include <vector>

#include "core/packing.hpp"
#include "core/thread_pool.hpp"
#include "ops/polsar/inputs/matrix_gains.hpp"
#include "ops/step_input.hpp"

namespace gpuproc::polsar {

/// Reads rows of a scene into one buffer, as kernels take them, with gains and calibration applied.
class SceneReader {
 public:
  /// With `blank_invalid`, samples that the scene keeps out of averages are read as zero or NaN.
  SceneReader(Scene scene, MatrixKind kind, Range columns, bool blank_invalid);

  /// Declares the scene's arrays, for so many rows, in a buffer.
  [[nodiscard]] std::vector<PixelField> declare(Packing& packing, Index rows) const;

  struct Read {
    /// `pixels.data` is left for the caller, who knows where the first field is on the device.
    Pixels pixels;
    StepInput input;
  };
  /// Fills the `fields` that declare() gave. With a `device`, arrays that are on it stay there,
  /// unless the host must change their values.
  [[nodiscard]] Read read(Range rows, const std::vector<PixelField>& fields, std::byte* buffer,
                          ThreadPool& pool, const Device* device = nullptr) const;

 private:
  using Arrays = std::vector<View<float, 2>>;

  [[nodiscard]] bool changes_values() const;
  void apply_channel_gains(const Arrays& arrays, ThreadPool& pool) const;
  void calibrate(Range rows, const Arrays& arrays, ThreadPool& pool) const;
  void blank_masked(Range rows, const Arrays& arrays) const;
  void blank_outside_ranges(Range rows, const Arrays& arrays) const;

  Scene scene_;
  MatrixKind kind_;
  Range columns_;
  std::vector<MatrixArray> arrays_;
  MatrixGains gains_;
};

}  // namespace gpuproc::polsar
