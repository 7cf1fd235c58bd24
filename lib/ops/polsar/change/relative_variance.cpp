#include "ops/polsar/change/relative_variance.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "io/read/boxes.hpp"

namespace gpuproc::polsar {
namespace {

struct PixelLooksImage {
  SourcePtr looks;
  float typical;
};

class RelativeVariance final : public Source {
 public:
  explicit RelativeVariance(std::vector<PixelLooksImage> dates)
      : Source({dates.front().looks->name(), dates.front().looks->shape(),
                native_encoding(ElementType::float32)}),
        dates_(std::move(dates)) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (type != ElementType::float32) throw InternalError("looks are read in single precision");
    std::vector<float> looks;
    for_each_slab(box, 256 * kKiB, [&](const Box& slab, Index before) {
      looks.resize(element_count(slab.count));
      float* sums = reinterpret_cast<float*>(out) + before;
      std::fill_n(sums, looks.size(), 0.0F);
      for (const auto& [image, typical] : dates_) {
        read_box(*image, slab, looks.data());
        // A pixel that is smaller than one sample of the radar still has that sample's look.
        for (std::size_t i = 0; i < looks.size(); ++i) {
          sums[i] += is_valid(looks[i]) ? typical / std::max(looks[i], 1.0F) : 1;
        }
      }
      for (std::size_t i = 0; i < looks.size(); ++i) sums[i] /= static_cast<float>(dates_.size());
    });
  }

 private:
  std::vector<PixelLooksImage> dates_;
};

}  // namespace

SourcePtr relative_variance_of(std::span<const Scene> dates) {
  std::vector<PixelLooksImage> images;
  for (const Scene& date : dates) {
    if (!date.matrices || !date.matrices->open_pixel_looks) continue;
    images.push_back({date.matrices->open_pixel_looks(), static_cast<float>(date.matrices->looks)});
  }
  return images.empty() ? nullptr : std::make_shared<RelativeVariance>(std::move(images));
}

}  // namespace gpuproc::polsar
