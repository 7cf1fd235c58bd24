#include "ops/arrays/matmul/matmul.hpp"

namespace gpuproc {
namespace {

class MatmulTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.input("a", "DATASET", a_, "The left matrix: /path or other.h5:/path; default A");
    table.input("b", "DATASET", b_, "The right matrix; default B");
    table.choice<bool>("precision", options_.single_precision,
                       {{"single", true}, {"double", false}},
                       "The precision of the product; default: that of the wider input");
    table.flag("tf32", options_.tf32, "Let a GPU round factors to TF32: faster, error 1e-3");
    table.flag("complex-pairs", read_.complex_pairs, "A last dimension of 2 holds I and Q");
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    Input& input = inputs.only();
    const SourcePtr a = input.require({"A", "--a", a_, read_});
    const SourcePtr b = input.require({"B", "--b", b_, read_});
    a_ = input.location_of(a);
    b_ = input.location_of(b);
    options_.single_precision = in_single_precision(*a, *b, options_);
    return make_matmul(a, b, options_);
  }

 private:
  std::string a_;
  std::string b_;
  ReadOptions read_;
  MatmulOptions options_;
};

}  // namespace

Operation matmul_operation() {
  return {.name = "matmul",
          .summary = "Multiply two real or complex matrices of any size",
          .example = "gpuproc matmul ab.h5 c.h5 --max-memory 1G",
          .unlisted_options = {"raw", "raw-offset", "raw-channels"},
          .make_task = std::make_unique<MatmulTask>,
          .pictures = {.title = "Matrix product"}};
}

}  // namespace gpuproc
