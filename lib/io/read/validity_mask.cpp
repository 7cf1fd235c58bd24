#include "io/read/validity_mask.hpp"

#include <cstring>

#include "io/read/boxes.hpp"

namespace gpuproc {
namespace {

class Masked final : public Source {
 public:
  Masked(const SourcePtr& image, ValidityMask mask)
      : Source({image->name(), image->shape(), image->encoding()}),
        image_(image),
        mask_(std::move(mask)) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    image_->read(box, type, out);
    mask_.for_each_invalid(box, [&](Range pixels) { blank(pixels, size_of(type), out); });
  }

 private:
  SourcePtr image_;
  ValidityMask mask_;
};

}  // namespace

void ValidityMask::for_each_invalid(const Box& box, const std::function<void(Range)>& visit) const {
  const auto is_valid = [wanted = bits, other = also_invalid](float flags) {
    if (wanted == 0) return (flags > 0 || flags < 0) && flags != other;
    return flags >= 0 && flags < 0x1p24F && (static_cast<unsigned>(flags) & wanted) == wanted;
  };
  std::vector<float> flags;
  for_each_slab(box, 256 * kKiB, [&](const Box& slab, Index before) {
    flags.resize(element_count(slab.count));
    read_box(*source, slab, flags.data());
    for (auto end = flags.begin(); end != flags.end();) {
      const auto begin = std::find_if_not(end, flags.end(), is_valid);
      end = std::find_if(begin, flags.end(), is_valid);
      if (begin != end) visit({before + (begin - flags.begin()), before + (end - flags.begin())});
    }
  });
}

void blank(Range pixels, Index pixel_bytes, std::byte* array) {
  // All bits set is a NaN in either precision.
  std::memset(array + pixels.begin * pixel_bytes, 0xff, pixels.size() * pixel_bytes);
}

SourcePtr masked(const SourcePtr& image, ValidityMask mask) {
  return std::make_shared<Masked>(image, std::move(mask));
}

}  // namespace gpuproc
