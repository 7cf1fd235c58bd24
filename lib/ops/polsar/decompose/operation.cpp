#include "ops/polsar/decompose/decompose.hpp"

#include "ops/polsar/inputs/scene_options.hpp"

namespace gpuproc::polsar {
namespace {

int sign_of(const std::string& text) {
  if (text == "1" || text == "+1" || text == "-1") return text == "-1" ? -1 : 1;
  throw UsageError("'{}' is neither +1 nor -1", text);
}

class DecomposeTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    const std::vector<std::string> names = product_names();
    const auto add = [this, names](const std::string& text) {
      for (const std::string& name : split(text, ',')) {
        wanted_.products.insert(names[values::place_among(names, name)]);
      }
    };
    const auto spell = [this, names] {
      Json::Array spelled;
      for (const std::string& name : names) {
        if (wanted_.products.contains(name)) spelled.emplace_back(name);
      }
      return Json(spelled);
    };
    table.add({"products", Option::Kind::repeated, "LIST",
               "Any of " + join(names, ", ") + "; default haalpha, or what intensities can give",
               add, spell, Option::Type::list, names});
    table.value(
        "trihedral-sign", "+1|-1", wanted_.trihedral_sign, sign_of,
        "For mchi: the sign of Im C12 for a trihedral; default +1 for RH, RV and -1 for LH, LV");
    declare_image_format(table, format_);
    scene_.declare(table);
    scene_.declare_finishing(table);
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    Scene scene = scene_.open(inputs.only());
    if (tells_co_from_cross(wanted_)) scene_.find_co_polar_channel(scene);
    scene = in_usual_order(std::move(scene));
    if (wanted_.products.empty()) wanted_.products = default_products(scene);
    const bool only_span = wanted_.products == std::set<std::string>{"span"};
    // Formed directly, T3 keeps the digits of a weak Pauli component that C3 would cancel.
    Averaging averaging =
        scene_.averaging_for(scene, MatrixKind::t3, only_span ? MatrixKind::c4 : MatrixKind::c3);
    const Decomposition complete = with_sign_for(scene.channel_names());
    if (needs_full_rank(scene, averaging.kind, complete))
      scene_.average_single_looks(scene, averaging);
    return make_decompose(scene, averaging, complete);
  }

  [[nodiscard]] const Format& file_format() const override { return *format_; }

 private:
  /// For a matrix of unknown channels, the user's sign says that they are compact-pol.
  Decomposition with_sign_for(const std::string& channels) {
    const bool has_mchi = wanted_.products.contains("mchi");
    if (wanted_.trihedral_sign && !has_mchi) {
      throw UsageError(About{"trihedral-sign"}, "--trihedral-sign applies only to --products mchi");
    }
    Decomposition complete = wanted_;
    if (channels == "RH, RV" || channels == "LH, LV") {
      complete.trihedral_sign = wanted_.trihedral_sign.value_or(channels[0] == 'R' ? 1 : -1);
    } else if (!channels.empty()) {
      complete.trihedral_sign.reset();
    }
    if (has_mchi) wanted_ = complete;
    return complete;
  }

  SceneOptions scene_;
  Decomposition wanted_;
  const Format* format_ = &formats::kHdf5;
};

}  // namespace

Operation decompose_operation() {
  return {.name = "decompose",
          .summary = "H/A/alpha, scattering powers and vegetation indices of a SAR scene",
          .example = "gpuproc decompose scene.h5 maps.h5 --boxcar 5 --products haalpha,pauli",
          .main_options = {"products", "looks", "boxcar", "refined-lee", "format", "png"},
          .unlisted_options = unlisted_for_scenes({"complex-names"}),
          .make_task = std::make_unique<DecomposeTask>,
          .pictures = product_pictures()};
}

}  // namespace gpuproc::polsar
