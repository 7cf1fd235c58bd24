#include "ops/polsar/survey/log_image.hpp"

#include "kernels/covariance/matrix.hpp"
#include "kernels/decompose/math.hpp"

namespace gpuproc::polsar {

LogImage log_ratio(Extent size, const float* above, const float* below) {
  LogImage image{size, std::vector<float>(size.rows * size.columns, 1)};
  if (below != nullptr) image.values.assign(below, below + image.values.size());
  float* values = image.values.data();
  for (Index i = 0; i < size.rows * size.columns; ++i) {
    const float ratio = above[i] / values[i];
    values[i] = logarithm(ratio) + (is_valid(ratio) ? 0 : kNaN) + (values[i] > 0 ? 0 : kNaN);
  }
  return image;
}

}  // namespace gpuproc::polsar
