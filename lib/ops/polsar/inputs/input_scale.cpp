#include "ops/polsar/inputs/input_scale.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <vector>

#include "core/complex.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/read/boxes.hpp"
#include "ops/polsar/inputs/plane_names.hpp"

namespace gpuproc::polsar {
namespace {

std::optional<InputScale> scale_in_words(const std::string& text) {
  const std::vector<std::string> words = words_of(text);
  const auto has = [&words](std::initializer_list<const char*> any) {
    return std::ranges::find_first_of(words, any) != words.end();
  };
  if (has({"DB", "DECIBEL", "DECIBELS"})) return InputScale::decibels;
  if (has({"POWER", "PWR", "INTENSITY", "SQUARED"})) return InputScale::power;
  if (has({"AMPLITUDE", "AMP", "MAGNITUDE"})) return InputScale::amplitude;
  return std::nullopt;
}

/// In a name such as S1A_IW_..._RTC30_G_gpuned_1A2B_VV.tif, the second of the six letters is the
/// scale.
std::optional<InputScale> scale_of_hyp3(const std::string& file) {
  const std::vector<std::string> words = words_of(file);
  for (std::size_t i = 0; i + 2 < words.size(); ++i) {
    const std::string& letters = words[i + 2];
    if (!words[i].starts_with("RTC") || words[i + 1].size() != 1 || letters.size() != 6 ||
        (letters[0] != 'G' && letters[0] != 'S')) {
      continue;
    }
    if (letters[1] == 'P') return InputScale::power;
    if (letters[1] == 'A') return InputScale::amplitude;
    if (letters[1] == 'D') return InputScale::decibels;
  }
  return std::nullopt;
}

class PowerImage final : public Source {
 public:
  PowerImage(const SourcePtr& image, InputScale scale, ThreadPool& pool, bool zero_is_fill)
      : Source({image->name(), image->shape(), native_encoding(ElementType::float32)}),
        image_(image),
        scale_(scale),
        pool_(pool),
        of_zero_decibels_(zero_is_fill ? NAN : 1) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (type != ElementType::float32) throw InternalError("powers are read in single precision");
    auto* powers = reinterpret_cast<float*>(out);
    if (image_->encoding().is_complex()) return read_complex(box, powers);
    read_box(*image_, box, powers);
    pool_.for_each_piece(element_count(box.count), 32 * kKiB,
                         [&](Range part) { convert(powers + part.begin, powers + part.end); });
  }

  void prefetch() const override { image_->prefetch(); }
  void will_read(double share) const override { image_->will_read(share); }

 private:
  void convert(float* begin, float* end) const {
    if (scale_ == InputScale::amplitude) {
      // A negative amplitude marks a gap, and stays invalid as a negative power.
      std::transform(begin, end, begin, [](float value) { return value * std::abs(value); });
      return;
    }
    constexpr auto kOctaves = static_cast<float>(std::numbers::ln10 / std::numbers::ln2 / 10);
    std::transform(begin, end, begin, [this](float value) {
      return value == 0 ? of_zero_decibels_ : std::exp2(value * kOctaves);
    });
  }

  void read_complex(const Box& box, float* powers) const {
    std::vector<Complex64> values;
    for_each_slab(box, 256 * kKiB, [&](const Box& slab, Index before) {
      values.resize(element_count(slab.count));
      read_box(*image_, slab, values.data());
      std::ranges::transform(values, powers + before, [](Complex64 z) { return power(z); });
    });
  }

  SourcePtr image_;
  InputScale scale_;
  ThreadPool& pool_;
  float of_zero_decibels_;
};

}  // namespace

std::optional<InputScale> declared_scale(const std::string& path, const Attributes& attributes,
                                         const std::string& file) {
  const std::string units =
      text_in(attributes, "units").value_or(text_in(attributes, "unit").value_or(""));
  if (lower_case(units) == "log10") {
    throw InputError("{}:{} is stored as a logarithm, by SNAP's log10 scaling; export its powers",
                     file, path);
  }
  if (attributes.contains("power_scale")) return InputScale::decibels;
  const std::string name = path.substr(path.rfind('/') + 1);
  // A unit is often left as it was when a band is turned into decibels.
  if (scale_in_words(name) == InputScale::decibels) return InputScale::decibels;
  if (const auto said = scale_in_words(units)) return said;
  if (const auto said = scale_in_words(name)) return said;
  // Only a file of one band is named after what that band holds.
  const std::optional<std::string> own_file = text_in(attributes, "file");
  if (const auto said = scale_of_hyp3(own_file.value_or(file.substr(file.rfind('/') + 1)))) {
    return said;
  }
  return scale_in_words(own_file.value_or(""));
}

SourcePtr powers_of(const SourcePtr& image, InputScale scale, ThreadPool& pool, bool zero_is_fill) {
  if (scale == InputScale::power && !image->encoding().is_complex()) return image;
  return std::make_shared<PowerImage>(image, scale, pool, zero_is_fill);
}

}  // namespace gpuproc::polsar
