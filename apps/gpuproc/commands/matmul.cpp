#include "ops/matmul/matmul.hpp"

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/values.hpp"
#include "ops/matmul/checks.hpp"

namespace gpuproc {
namespace {

class MatmulCommand final : public Processor {
 public:
  void declare(Arguments& arguments) override {
    arguments.text("--a", "DATASET", a_, "The left matrix: /path or other.h5:/path; default A");
    arguments.text("--b", "DATASET", b_, "The right matrix; default B");
    arguments.value("--precision", "single|double", options_.single_precision,
                    values::one_of<bool>({{"single", true}, {"double", false}}),
                    "Default: the wider of the two inputs'");
    arguments.flag("--tf32", options_.tf32, "Let a GPU round factors to TF32: faster, error 1e-3");
    arguments.flag("--complex-pairs", read_.complex_pairs, "A last dimension of 2 holds I and Q");
  }

  std::unique_ptr<Operation> open(Inputs& inputs) override {
    SourcePtr a = inputs.require({"A", "--a", a_, read_});
    return make_matmul(std::move(a), inputs.require({"B", "--b", b_, read_}), options_);
  }

 private:
  std::string a_;
  std::string b_;
  ReadOptions read_;
  MatmulOptions options_;
};

const Registration kMatmul({.name = "matmul",
                            .summary = "Multiply two real or complex matrices of any size",
                            .example = "gpuproc matmul ab.h5 c.h5 --max-memory 1G",
                            .processor = std::make_unique<MatmulCommand>,
                            .checks = matmul_checks});

}  // namespace
}  // namespace gpuproc
