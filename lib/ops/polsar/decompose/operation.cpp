#include "ops/polsar/decompose/decompose.hpp"

#include "ops/polsar/inputs/scene_options.hpp"
#include "ops/polsar/matrices/pictures.hpp"

namespace gpuproc::polsar {
namespace {

/// In the order of Product.
std::vector<std::string> product_names() {
  return {"haalpha", "freeman", "yamaguchi", "pauli", "span"};
}

class DecomposeTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    const auto add = [this](const std::string& text) {
      for (const std::string& name : split(text, ',')) {
        products_.insert(static_cast<Product>(values::place_among(product_names(), name)));
      }
    };
    const auto spell = [this] {
      Json::Array names;
      for (const Product product : products_)
        names.emplace_back(product_names()[static_cast<int>(product)]);
      return Json(names);
    };
    table.add({"products", Option::Kind::repeated, "LIST",
               "Comma-separated: haalpha (default), freeman, yamaguchi, pauli, span", add, spell});
    table
        .choice<bool>("format", polsarpro_,
                      {{"planes", false}, {"hdf5", false}, {"polsarpro", true}},
                      "Default planes, in HDF5; polsarpro makes OUT a directory")
        .placeholder = "planes|polsarpro";
    scene_.declare(table);
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    if (products_.empty()) products_ = {Product::haalpha};
    const Scene scene = scene_.open(inputs.only());
    const MatrixKind of_c4 = products_ == std::set{Product::span} ? MatrixKind::c4 : MatrixKind::c3;
    // Formed directly, T3 keeps the digits of a weak Pauli component that C3 would cancel.
    return make_decompose(scene, scene_.averaging_for(scene, MatrixKind::t3, of_c4), products_);
  }

  [[nodiscard]] const Format& file_format() const override {
    return polsarpro_ ? formats::kPolsarpro : formats::kHdf5;
  }

 private:
  SceneOptions scene_;
  std::set<Product> products_;
  bool polsarpro_ = false;
};

plot::Hints pictures() {
  const auto bounded = [](const char* dataset, const char* title, const char* label,
                          const char* units, double most) {
    return plot::Quantity{.dataset = dataset,
                          .title = title,
                          .label = label,
                          .units = units,
                          .limits = {{0, most}},
                          .keep = plot::Keep::mean};
  };
  plot::Hints hints{
      .pictures = {{"haalpha", {"entropy", "alpha"}, plot::EntropyAlphaPlane{"entropy", "alpha"}}},
      .quantities = {bounded("entropy", "Entropy", "H", "", 1),
                     bounded("anisotropy", "Anisotropy", "A", "", 1),
                     bounded("alpha", "Mean alpha angle", "α", "degrees", 90),
                     power_image("yamaguchi_helix", "Yamaguchi helix"),
                     power_image("span", "Span (total power)")}};
  const auto add_powers = [&hints](const std::string& name, const std::string& title) {
    const std::string product = lower_case(name);
    const auto primary = [&](const char* meaning, const std::string& mechanism) {
      hints.quantities.push_back(power_image(product + "_" + mechanism, name + " " + mechanism));
      return plot::Composite::Primary{meaning, {{1, product + "_" + mechanism}}};
    };
    const plot::Composite composite{
        .title = title,
        .primaries = {primary("Double bounce", "double"), primary("Volume", "volume"),
                      primary("Surface", "surface")},
        .lift_green = product == "pauli"};
    hints.pictures.push_back({product, {product + "_double"}, composite});
  };
  add_powers("Yamaguchi", "Yamaguchi decomposition");
  add_powers("Freeman", "Freeman–Durden decomposition");
  add_powers("Pauli", "Pauli composite");
  hints.pictures.push_back({.needs = {"span"}, .content = plot::SingleDataset{"span"}});
  return hints;
}

}  // namespace

Operation decompose_operation() {
  return {.name = "decompose",
          .summary = "H/A/alpha, Freeman-Durden, Yamaguchi and Pauli maps of a SAR scene",
          .example = "gpuproc decompose scene.h5 maps.h5 --boxcar 5 --products haalpha,pauli",
          .make_task = std::make_unique<DecomposeTask>,
          .pictures = pictures()};
}

}  // namespace gpuproc::polsar
