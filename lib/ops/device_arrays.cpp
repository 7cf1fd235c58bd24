#include "ops/device_arrays.hpp"

#include <cstring>
#include <numeric>

#include "device/spare_buffers.hpp"
#include "io/read/boxes.hpp"
#include "kernels/gather/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/step_input.hpp"

namespace gpuproc {
namespace {

/// What one thread needs to pass values between the device and any memory of the host.
struct Passage {
  static constexpr Index kBytes = 4 * kMiB;

  Buffer device;
  Buffer staging;
  std::unique_ptr<Stream> stream;  // Last, so that it drains before the buffers go.

  static std::shared_ptr<Passage> borrow(Device& device) {
    return device.borrow<Passage>("passage", [&device] {
      return std::make_shared<Passage>(
          Passage{device.allocate(kBytes), device.allocate_staging(kBytes), device.make_stream()});
    });
  }
};

class DeviceSource final : public Source {
 public:
  DeviceSource(ArrayInfo info, std::shared_ptr<const void> data, Shape strides, Device& device)
      : Source(std::move(info)),
        data_(std::move(data)),
        strides_(strides.empty() ? dense_strides() : std::move(strides)),
        device_(device) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (element_count(box.count) == 0) return;
    const std::shared_ptr<Passage> passage = Passage::borrow(device_);
    for_each_slab(box, Passage::kBytes / size_of(type), [&](const Box& slab, Index before) {
      const Index bytes = element_count(slab.count) * size_of(type);
      gather(place_of(slab), type, passage->device.get(), *passage->stream);
      passage->stream->copy(passage->staging.get(), passage->device.get(), bytes);
      passage->stream->record()->wait();
      std::memcpy(out + before * size_of(type), passage->staging.get(), bytes);
    });
  }

  [[nodiscard]] std::optional<DeviceBox> on_device(const Box& box) const override {
    return place_of(box);
  }

 private:
  [[nodiscard]] Shape dense_strides() const {
    Shape strides(shape().size());
    std::exclusive_scan(shape().rbegin(), shape().rend(), strides.rbegin(), encoding().stride,
                        std::multiplies());
    return strides;
  }

  [[nodiscard]] DeviceBox place_of(const Box& box) const {
    require_inside(box);
    const Index corner =
        std::inner_product(box.start.begin(), box.start.end(), strides_.begin(), Index{0});
    return {&device_, static_cast<const std::byte*>(data_.get()) + corner, box.count, strides_,
            encoding()};
  }

  std::shared_ptr<const void> data_;
  Shape strides_;
  Device& device_;
};

class OnDevice final : public ArrayDevice {
 public:
  explicit OnDevice(Device& device) : device_(device) {}

  [[nodiscard]] std::shared_ptr<void> allocate(Index bytes) const override {
    const auto make = [this] {
      return std::make_shared<SpareBuffers>(device_.usable_memory() / 16);
    };
    return device_.borrow<SpareBuffers>("spare results", make)->allocate(bytes, device_);
  }

  [[nodiscard]] SourcePtr source(ArrayInfo info, std::shared_ptr<const void> data,
                                 Shape strides) const override {
    return std::make_shared<DeviceSource>(std::move(info), std::move(data), std::move(strides),
                                          device_);
  }

  void copy(std::byte* to, Index pitch, const std::byte* from, Extent bytes,
            Stream& stream) const override {
    if (bytes.rows == 1 || bytes.columns == pitch) {
      return stream.copy(to, from, bytes.rows * bytes.columns);
    }
    launch(stream, SpreadKernel{from, bytes, to, pitch});
  }

  void upload(std::byte* to, const std::byte* from, Index bytes) const override {
    const std::shared_ptr<Passage> passage = Passage::borrow(device_);
    for (Index i = 0; i < divide_up(bytes, Passage::kBytes); ++i) {
      const Range part = piece({0, bytes}, Passage::kBytes, i);
      std::memcpy(passage->staging.get(), from + part.begin, part.size());
      passage->stream->copy(to + part.begin, passage->staging.get(), part.size());
      passage->stream->record()->wait();
    }
  }

 private:
  Device& device_;
};

}  // namespace

std::shared_ptr<const ArrayDevice> arrays_on(Device& device) {
  return std::make_shared<OnDevice>(device);
}

}  // namespace gpuproc
