#include "ops/arrays/matmul/matmul.hpp"

#include "core/error.hpp"
#include "kernels/matmul/kernel.hpp"
#include "ops/arrays/matmul/panels.hpp"
#include "ops/arrays/precision.hpp"
#include "ops/launch.hpp"
#include "ops/step_input.hpp"

namespace gpuproc {
namespace {

struct Factors {
  SourcePtr a;
  SourcePtr b;
  ProductSizes sizes;
  bool tf32 = false;
};

/// Null on the CPU, whose library is loaded instead.
std::shared_ptr<Cublas> start_blas(Device& device) {
#if GPUPROC_HAVE_CUDA
  if (device.backend() == Backend::cuda) return device.borrow<Cublas>("cublas", make_cublas);
#endif
  if (device.backend() == Backend::cpu) load_openblas(device.pool().threads());
  return nullptr;
}

/// The steps of one run. A chunk goes through C's panels of columns, and sums each over the inner
/// dimension. If B stays on the device, the first chunk starts with the steps that put it there.
class ProductSteps {
 public:
  ProductSteps(const Factors& factors, Tiling tiling, Device& device)
      : factors_(factors),
        device_(device),
        sizes_(factors.sizes),
        panels_(sizes_.panels(tiling)),
        kept_(sizes_, tiling, device.backend()),
        loading_steps_(panels_.b_resident ? divide_up(sizes_.full_depth(), panels_.b_per_step) : 0),
        cublas_(start_blas(device)) {
    panels_.columns = balanced(sizes_.columns, panels_.columns);
    panels_.inner = balanced(sizes_.inner, panels_.inner);
    // Once B is resident, its room in the slots takes further panels of A, if those are small.
    const Index further = panels_.b_resident ? panels_.b_per_step / tiling.rows / panels_.inner : 0;
    inner_per_step_ = (1 + further) * panels_.inner;
  }

  Step operator()(Range rows, Index index, std::byte* staging) {
    const StepInput input(staging, &device_);
    const Index inner_panels = divide_up(sizes_.inner, inner_per_step_);
    const Index steps = loading_steps_ + divide_up(sizes_.columns, panels_.columns) * inner_panels;
    const Index panel = index - loading_steps_;
    Step step =
        panel < 0
            ? load(piece({0, sizes_.full_depth()}, panels_.b_per_step, index), input)
            : multiply(rows, piece({0, sizes_.inner}, inner_per_step_, panel % inner_panels),
                       piece({0, sizes_.columns}, panels_.columns, panel / inner_panels), input);
    step.steps_in_chunk = steps;
    if (index + 1 == steps) loading_steps_ = 0;
    return step;
  }

 private:
  Step load(Range elements, StepInput input) const {
    const PanelFields fields(sizes_.type, elements.size(), 0);
    input.read_flat(*factors_.b, elements, sizes_.type, fields.b.offset);
    return {input.uploaded_bytes(), [input, from = fields.b, to = kept_.b.part(elements)](
                                        const StepMemory& memory, Stream& stream) {
              input.complete(memory, stream);
              stream.copy(to.in(memory.resident), from.in(memory.input), from.size());
            }};
  }

  Step multiply(Range rows, Range inner, Range columns, StepInput input) const {
    const bool resident = panels_.b_resident;
    const PanelFields fields(sizes_.type, resident ? 0 : inner.size() * columns.size(),
                             rows.size() * inner.size());
    if (!resident)
      input.read(*factors_.b, matrix_box(inner, columns), sizes_.type, fields.b.offset);
    const auto a_of = [=](Range terms) {
      const Range own = shifted(terms, -inner.begin);
      return fields.a.part({own.begin * rows.size(), own.end * rows.size()});
    };
    const Index count = divide_up(inner.size(), panels_.inner);
    for (Index i = 0; i < count; ++i) {
      const Range terms = piece(inner, panels_.inner, i);
      input.read(*factors_.a, matrix_box(rows, terms), sizes_.type, a_of(terms).offset);
    }

    const MatmulKernel shape{.type = sizes_.type,
                             .rows = rows.size(),
                             .columns = columns.size(),
                             .b_stride = resident ? sizes_.columns : columns.size(),
                             .tf32 = factors_.tf32,
                             .cublas = cublas_,
                             .workspace_bytes = kept_.workspace.size()};
    Step step{input.uploaded_bytes()};
    step.compute = [=, kept = kept_, depth = panels_.inner](const StepMemory& memory,
                                                            Stream& stream) {
      input.complete(memory, stream);
      for (Index i = 0; i < count; ++i) {
        const Range terms = piece(inner, depth, i);
        const Index corner = terms.begin * shape.b_stride + columns.begin;
        MatmulKernel kernel = shape;
        kernel.inner = terms.size();
        kernel.accumulate = terms.begin > 0;
        kernel.a = a_of(terms).in(memory.input);
        kernel.b =
            resident ? kept.b.in(memory.resident)[corner].data : fields.b.in(memory.input).data;
        kernel.c = memory.output;
        kernel.workspace = kept.workspace.in(memory.resident);
        launch(stream, kernel);
      }
    };
    if (inner.end == sizes_.inner) step.results = {{Block{0, rows, columns}}};
    return step;
  }

  const Factors& factors_;
  const Device& device_;
  const ProductSizes& sizes_;
  Panels panels_;
  KeptFields kept_;
  Index loading_steps_;
  Index inner_per_step_ = 0;
  std::shared_ptr<Cublas> cublas_;
};

class Matmul final : public Computation {
 public:
  explicit Matmul(Factors factors) : factors_(std::move(factors)) {}

  [[nodiscard]] Layout layout() const override {
    const ProductSizes& sizes = factors_.sizes;
    return {
        .rows = sizes.rows,
        .axes = {{.name = "row", .size = sizes.rows}, {.name = "column", .size = sizes.columns}},
        .datasets = {{.name = "C",
                      .type = sizes.type,
                      .axes = {"row", "column"},
                      .attributes = {{"formula", "C[i, j] = sum over k of A[i, k] * B[k, j]"},
                                     {"tf32_allowed", Index{factors_.tf32 ? 1 : 0}},
                                     {"units", "A units * B units"}}}}};
  }

  [[nodiscard]] Effort effort() const override {
    const ProductSizes& sizes = factors_.sizes;
    const Index each = size_of(sizes.type) * (is_complex(sizes.type) ? 2 : 1);
    return {1e-11 * static_cast<double>(capped_product(sizes.full_depth(), sizes.rows * each)),
            0.15};
  }

  [[nodiscard]] Index depth() const override { return factors_.sizes.full_depth(); }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    return factors_.sizes.footprint(tiling, device.backend());
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    const Tiling tiling = factors_.sizes.preferred_tiling(device.backend(), budget);
    const bool has_room = tiling.depth == depth() && budget > 4 * kGiB;
    return {tiling.rows * (has_room ? step_factor(*factors_.a, device) : 1), tiling.depth};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    return ProductSteps(factors_, tiling, device);
  }

 private:
  Factors factors_;
};

void require_factors(const Source& a, const Source& b) {
  const auto refuse = [&](const char* cause) {
    throw InputError("cannot multiply {} {} by {} {}: {}", a.name(), to_string(a.shape()), b.name(),
                     to_string(b.shape()), cause);
  };
  if (a.shape().size() != 2 || b.shape().size() != 2) {
    refuse("both must have two dimensions (--complex-pairs reads a last one of 2 as I and Q)");
  }
  if (a.shape()[1] != b.shape()[0]) refuse("the first needs a column for each row of the second");
  if (element_count(a.shape()) == 0 || element_count(b.shape()) == 0) refuse("a matrix is empty");
}

}  // namespace

bool in_single_precision(const Source& a, const Source& b, MatmulOptions options) {
  return options.single_precision.value_or(is_single_precision(a.encoding()) &&
                                           is_single_precision(b.encoding()));
}

std::unique_ptr<Computation> make_matmul(SourcePtr a, SourcePtr b, MatmulOptions options) {
  require_factors(*a, *b);
  const bool single = in_single_precision(*a, *b, options);
  if (options.tf32 && !single) {
    throw UsageError("--tf32 is for single precision; add --precision single");
  }
  const ProductSizes sizes{
      .rows = a->shape()[0],
      .inner = a->shape()[1],
      .columns = b->shape()[1],
      .type = floating_type(a->encoding().is_complex() || b->encoding().is_complex(), single)};
  return std::make_unique<Matmul>(Factors{std::move(a), std::move(b), sizes, options.tf32});
}

}  // namespace gpuproc
