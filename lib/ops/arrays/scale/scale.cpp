#include "ops/arrays/scale/scale.hpp"

#include "core/error.hpp"
#include "core/packing.hpp"
#include "kernels/scale/kernel.hpp"
#include "ops/arrays/precision.hpp"
#include "ops/launch.hpp"
#include "ops/step_input.hpp"

namespace gpuproc {
namespace {

/// A row longer than this is cut into pieces, of Tiling::depth times this, so that any shape fits.
constexpr Index kPieceBytes = 256 * kKiB;
constexpr Index kPreferredBytes = 4 * kMiB;

template <class Real>
void launch_scale(Stream& stream, const StepMemory& memory, Index bytes, Factor factor) {
  const auto launch_as = [&]<class T>(T typed_factor) {
    const Field<T> values = Packing().add<T>(bytes / Index{sizeof(T)});
    launch(stream, ScaleKernel<T>{values.in(memory.input), values.in(memory.output), values.size(),
                                  typed_factor});
  };
  // As in NumPy, the factor is first rounded to the array's precision. A real one scales the parts
  // of a complex value apart, so that an infinite part does not make the other NaN.
  const auto real = static_cast<Real>(factor.real);
  if (factor.imaginary.value_or(0) == 0) return launch_as(real);
  launch_as(Complex<Real>{real, static_cast<Real>(factor.imaginary.value_or(0))});
}

class Scale final : public Computation {
 public:
  Scale(SourcePtr values, std::string name, Factor factor)
      : values_(std::move(values)),
        name_(std::move(name)),
        factor_(factor),
        type_(floating_type(values_->encoding().is_complex() || factor.imaginary.has_value(),
                            is_single_precision(values_->encoding()))) {
    const Shape& shape = values_->shape();
    rows_ = shape.empty() ? 1 : shape.front();
    row_length_ = element_count(shape) / rows_;
    row_bytes_ = capped_product(row_length_, size_of(type_));
  }

  [[nodiscard]] Layout layout() const override {
    Layout layout{.rows = rows_};
    Dataset scaled{.name = name_,
                   .type = type_,
                   .attributes = {{"formula", "input * factor"},
                                  {"factor", factor_.real},
                                  {"units", "input units * factor units"}}};
    if (factor_.imaginary) scaled.attributes["factor_imaginary"] = *factor_.imaginary;
    const std::string group = name_.substr(0, name_.rfind('/') + 1);
    for (const Index size : values_->shape()) {
      std::string axis = fmt::format("{}dim_{}", group, scaled.axes.size());
      if (axis == name_) axis += "_";
      layout.axes.push_back({.name = axis, .size = size});
      scaled.axes.push_back(axis);
    }
    layout.datasets.push_back(std::move(scaled));
    return layout;
  }

  /// The products take no longer than writing them.
  [[nodiscard]] Effort effort() const override { return {0}; }

  [[nodiscard]] Index depth() const override { return divide_up(row_bytes_, kPieceBytes); }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    const Index bytes =
        capped_product(rows_per_step(tiling), piece_length(tiling) * size_of(type_));
    return {.input = bytes, .output = bytes};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    const Index bytes = std::clamp<Index>(budget / (2 * Index{kSlots}), 1,
                                          kPreferredBytes * step_factor(*values_, device));
    return {std::max<Index>(1, bytes / row_bytes_),
            bytes >= row_bytes_ ? depth() : std::max<Index>(1, bytes / kPieceBytes)};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    return [this, tiling, &device](Range rows, Index index, std::byte* input) {
      const Index pieces = divide_up(row_length_, piece_length(tiling));
      const Block block{0, piece(rows, rows_per_step(tiling), index / pieces),
                        piece({0, row_length_}, piece_length(tiling), index % pieces)};
      Step step = read(block, {input, &device});
      step.steps_in_chunk = divide_up(rows.size(), rows_per_step(tiling)) * pieces;
      return step;
    };
  }

 private:
  /// A step takes whole rows, or a piece of one; either is contiguous in the array.
  [[nodiscard]] Index rows_per_step(Tiling tiling) const {
    return tiling.depth >= depth() ? tiling.rows : 1;
  }

  [[nodiscard]] Index piece_length(Tiling tiling) const {
    const Index most = capped_product(tiling.depth, kPieceBytes) / size_of(type_);
    return std::min(row_length_, most);
  }

  Step read(const Block& block, StepInput input) const {
    const Index first = block.entries.begin * row_length_ + block.columns.begin;
    const Index bytes = block.elements() * size_of(type_);
    input.read_flat(*values_, {first, first + block.elements()}, type_, 0);
    const auto compute = [this, bytes, input](const StepMemory& memory, Stream& stream) {
      input.complete(memory, stream);
      is_single_precision(type_) ? launch_scale<float>(stream, memory, bytes, factor_)
                                 : launch_scale<double>(stream, memory, bytes, factor_);
    };
    return {input.uploaded_bytes(), compute, {{block}}};
  }

  SourcePtr values_;
  std::string name_;
  Factor factor_;
  ElementType type_;
  Index rows_;
  Index row_length_;
  Index row_bytes_;
};

}  // namespace

std::unique_ptr<Computation> make_scale(SourcePtr values, std::string name, Factor factor) {
  if (element_count(values->shape()) == 0) throw InputError("{} is empty", values->name());
  return std::make_unique<Scale>(std::move(values), std::move(name), factor);
}

}  // namespace gpuproc
