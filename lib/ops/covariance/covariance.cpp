#include "ops/covariance/covariance.hpp"

#include "core/error.hpp"
#include "core/packing.hpp"
#include "kernels/covariance/kernel.hpp"
#include "ops/launch.hpp"

namespace gpuproc {
namespace {

class Covariance final : public Operation {
 public:
  explicit Covariance(std::vector<SourcePtr> channels)
      : channels_(std::move(channels)), shape_(channels_.front()->shape()) {}

  [[nodiscard]] Layout layout() const override {
    return {.rows = shape_[0],
            .axes = {index_axis("row", shape_[0], "row"), index_axis("column", shape_[1], "column"),
                     index_axis("i", 3, "matrix row"), index_axis("j", 3, "matrix column")},
            .datasets = {{"C",
                          ElementType::complex64,
                          {"row", "column", "i", "j"},
                          {{"formula", "C[i][j] = k[i] * conj(k[j]), k = (HH, sqrt(2) X, VV)"}}}}};
  }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    const Index plane = capped_product(tiling.rows, shape_[1] * size_of(ElementType::complex64));
    return {.input = plane * length_of(channels_), .output = plane * 9};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& /*device*/) const override {
    return [this](Range rows, Index /*step*/, std::byte* input) -> Step {
      const Index pixels = rows.size() * shape_[1];
      const Index count = length_of(channels_);
      for (Index i = 0; i < count; ++i) {
        read_box(*channels_[i], matrix_box(rows, {0, shape_[1]}),
                 Field<Complex64>().in(input) + i * pixels);
      }
      const auto compute = [=, this](const StepMemory& memory, Stream& stream) {
        const Complex64* planes = Field<Complex64>().in(memory.input);
        launch(stream, CovarianceKernel{planes, planes + 2 * pixels, planes + (count - 1) * pixels,
                                        planes + pixels, Field<Complex64>().in(memory.output),
                                        rows.size(), shape_[1]});
      };
      return {count * pixels * size_of(ElementType::complex64),
              compute,
              {{Block{0, rows, {0, 9 * shape_[1]}}}}};
    };
  }

 private:
  std::vector<SourcePtr> channels_;  // HH, VV, then the cross channels.
  Shape shape_;
};

}  // namespace

std::unique_ptr<Operation> make_covariance(Channels channels) {
  std::vector<SourcePtr> all{channels.hh, channels.vv, channels.hv, channels.vh};
  std::erase(all, nullptr);
  for (const SourcePtr& channel : all) {
    if (channel->shape().size() != 2 || channel->shape() != channels.hh->shape()) {
      throw InputError("channels must be images of one shape, but {} is {} and {} is {}",
                       channels.hh->name(), to_string(channels.hh->shape()), channel->name(),
                       to_string(channel->shape()));
    }
  }
  return std::make_unique<Covariance>(std::move(all));
}

}  // namespace gpuproc
