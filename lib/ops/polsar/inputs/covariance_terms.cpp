#include "ops/polsar/inputs/covariance_terms.hpp"

#include "core/text.hpp"

namespace gpuproc::polsar {
namespace {

class Changed final : public Source {
 public:
  Changed(const SourcePtr& image, void (*change)(float*, Index))
      : Source({image->name(), image->shape(), image->encoding()}),
        image_(image),
        change_(change) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (!is_single_precision(type)) throw InternalError("a scene is read in single precision");
    image_->read(box, type, out);
    change_(reinterpret_cast<float*>(out), element_count(box.count) * (is_complex(type) ? 2 : 1));
  }

  void prefetch() const override { image_->prefetch(); }
  void will_read(double share) const override { image_->will_read(share); }

 private:
  SourcePtr image_;
  void (*change_)(float*, Index);
};

void conjugate(float* parts, Index count) {
  for (Index i = 1; i < count; i += 2) parts[i] = -parts[i];
}

/// The channels of the terms, in the order of a matrix's rows.
std::vector<std::string> channels_of(const Terms& terms, const SceneChoice& choice,
                                     const std::string& place) {
  std::vector<std::string> present;
  for (const std::vector<std::string>& family : std::vector<std::vector<std::string>>{
           {"HH", "HV", "VH", "VV"}, {"RH", "RV"}, {"LH", "LV"}}) {
    if (!present.empty()) break;
    std::ranges::copy_if(family, std::back_inserter(present),
                         [&](const std::string& name) { return terms.contains(name + name); });
  }
  if (present.empty()) throw InputError("{} has cross terms, but no power such as HHHH", place);
  const std::string all = join(present, ", ");
  for (const auto& [channel, location] : choice.locations) {
    if (upper_case(location) == channel && std::ranges::count(present, channel) > 0) continue;
    throw UsageError(About{lower_case(channel)},
                     "--{} {}: {} holds powers and their cross terms, not amplitudes, and needs no "
                     "such flag. To choose among its channels ({}), name them, as in --{} {}",
                     lower_case(channel), location, place, all, lower_case(present[0]), present[0]);
  }
  if (!choice.locations.empty()) {
    std::erase_if(present,
                  [&](const std::string& name) { return !choice.locations.contains(name); });
  }
  if (present.size() == 2 && present[1] == "VV" && present[0] != "HH")
    std::swap(present[0], present[1]);
  if (present.size() == 3 && (present[0] != "HH" || present[2] != "VV")) {
    throw InputError(
        "{} has {}, but three channels must include HH and VV; name two, as in --{} {}", place, all,
        lower_case(present[0]), present[0]);
  }
  if (choice.matrix == MatrixKind::c2 && present.size() > 2) {
    throw UsageError("C2 takes two channels, and {} has {}; name two, as in --hh HH --{} {}", place,
                     all, lower_case(present[1]), present[1]);
  }
  return present;
}

}  // namespace

SourcePtr changed_by(const SourcePtr& image, void (*change)(float*, Index)) {
  return std::make_shared<Changed>(image, change);
}

StoredMatrices matrices_of_terms(const Terms& terms, const SceneChoice& choice,
                                 const std::string& place) {
  const std::vector<std::string> names = channels_of(terms, choice, place);
  const int order = static_cast<int>(names.size());
  bool has_cross_terms = false;
  for (const std::string& one : names) {
    for (const std::string& other : names)
      has_cross_terms |= one != other && terms.contains(one + other);
  }
  StoredMatrices matrices{.kind = diagonal_kind(order),
                          .format = MatrixFormat::planes,
                          .channels = join(names, ", "),
                          .is_product = true};
  using enum MatrixKind;
  if (has_cross_terms) matrices.kind = std::array{c2, c3, c4}.at(order - 2);
  if (order == 3) matrices.gains = {{1, 0}, {std::numbers::sqrt2, 0}, {1, 0}};
  for (int i = 0; i < order; ++i) {
    for (int j = i; j < (has_cross_terms ? order : i + 1); ++j) {
      const auto term = terms.find(names[i] + names[j]);
      const auto mirrored = terms.find(names[j] + names[i]);
      if (term == terms.end() && mirrored == terms.end()) {
        throw InputError("{} has some cross terms, but not {}{}", place, names[i], names[j]);
      }
      const SourcePtr array = (term != terms.end() ? term : mirrored)->second();
      if (i != j && !array->encoding().is_complex()) {
        throw InputError("{} is real, but a cross term must be complex", array->name());
      }
      matrices.arrays.push_back(term != terms.end() ? array : changed_by(array, conjugate));
    }
  }
  return matrices;
}

}  // namespace gpuproc::polsar
