#include "ops/decompose/decompose.hpp"

#include "apps/gpuproc/polsar/scene_processor.hpp"
#include "apps/gpuproc/values.hpp"
#include "ops/polsar/checks.hpp"

namespace gpuproc::polsar {
namespace {

std::set<Product> parse_products(const std::string& text) {
  const auto product = values::one_of<Product>({{"haalpha", Product::haalpha},
                                                {"freeman", Product::freeman},
                                                {"yamaguchi", Product::yamaguchi},
                                                {"pauli", Product::pauli},
                                                {"span", Product::span}});
  std::set<Product> products;
  for (const std::string& name : split(text, ',')) products.insert(product(name));
  if (products.empty()) throw UsageError("name at least one product");
  return products;
}

class DecomposeCommand final : public SceneProcessor {
 public:
  void declare(Arguments& arguments) override {
    arguments.repeated(
        "--products", "LIST",
        [this](const std::string& text) { products_.merge(parse_products(text)); },
        "Comma-separated: haalpha (default), freeman, yamaguchi, pauli, span");
    arguments.value("--format", "planes|polsarpro", polsarpro_,
                    values::one_of<bool>({{"planes", false}, {"hdf5", false}, {"polsarpro", true}}),
                    "Default planes, in HDF5; polsarpro makes OUT a directory");
    declare_scene(arguments);
  }

  std::unique_ptr<Operation> open(Inputs& inputs) override {
    const std::set<Product> products = products_.empty() ? std::set{Product::haalpha} : products_;
    const Scene scene = open_scene(inputs);
    // Formed directly, T3 keeps the digits of a weak Pauli component that C3 would cancel.
    Averaging averaging = averaging_for(scene, MatrixKind::t3);
    if (averaging.kind == MatrixKind::c4 && !matrix_was_chosen() &&
        products != std::set{Product::span}) {
      averaging.kind = MatrixKind::c3;
    }
    return make_decompose(scene, averaging, products);
  }

  [[nodiscard]] bool writes_directory() const override { return polsarpro_; }

 private:
  std::set<Product> products_;
  bool polsarpro_ = false;
};

const Registration kDecompose(
    {.name = "decompose",
     .summary = "H/A/alpha, Freeman-Durden, Yamaguchi and Pauli maps of a SAR scene",
     .example = "gpuproc decompose scene.h5 maps.h5 --boxcar 5 --products haalpha,pauli",
     .processor = std::make_unique<DecomposeCommand>,
     .checks = decompose_checks});

}  // namespace
}  // namespace gpuproc::polsar
