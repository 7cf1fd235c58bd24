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

/// The host's copies of the parts of an array that it looked at last. The detector makes thousands
/// of small reads near each other, and each would otherwise be a round trip to the device.
class Excerpts {
 public:
  static constexpr Index kLongestRead = 64 * kKiB;

  /// The array takes the bytes `whole`, counted from `origin`.
  Excerpts(const std::byte* origin, Range whole, Device& device)
      : origin_(origin), whole_(whole), device_(device) {}

  /// Returns a copy of the byte `first`, which the other bytes of a read follow.
  [[nodiscard]] std::shared_ptr<const std::byte> from(Index first) {
    const Index number = (first - whole_.begin) / kSpacing;
    const Range bytes =
        intersect(whole_, shifted({0, kSpacing + kLongestRead}, whole_.begin + number * kSpacing));
    Slot& slot = slots_.at(number % slots_.size());
    const std::scoped_lock lock(slot.mutex);
    if (slot.bytes != bytes) {
      const std::shared_ptr<Passage> passage = Passage::borrow(device_);
      const std::byte* staged = passage->staging.get();
      passage->stream->copy(passage->staging.get(), origin_ + bytes.begin, bytes.size());
      passage->stream->record()->wait();
      slot.values = std::make_shared<std::vector<std::byte>>(staged, staged + bytes.size());
      slot.bytes = bytes;
    }
    return {slot.values, slot.values->data() + (first - bytes.begin)};
  }

 private:
  static constexpr Index kSpacing = 192 * kKiB;

  struct Slot {
    std::mutex mutex;
    Range bytes;
    std::shared_ptr<const std::vector<std::byte>> values;
  };

  const std::byte* origin_;
  Range whole_;
  Device& device_;
  std::array<Slot, 37> slots_;
};

class DeviceSource final : public Source {
 public:
  DeviceSource(ArrayInfo info, std::shared_ptr<const void> data, Shape strides, Device& device)
      : Source(std::move(info)),
        data_(std::move(data)),
        strides_(strides.empty() ? dense_strides() : std::move(strides)),
        device_(device),
        excerpts_(static_cast<const std::byte*>(data_.get()), bytes_of(whole_box(shape())),
                  device) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (element_count(box.count) == 0) return;
    require_inside(box);
    if (const Range bytes = bytes_of(box); bytes.size() <= Excerpts::kLongestRead) {
      const std::shared_ptr<const std::byte> copy = excerpts_.from(bytes.begin);
      return memory_source({name(), box.count, encoding()},
                           {copy, copy.get() + (corner_of(box) - bytes.begin)}, strides_)
          ->read(whole_box(box.count), type, out);
    }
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

  [[nodiscard]] Index corner_of(const Box& box) const {
    return std::inner_product(box.start.begin(), box.start.end(), strides_.begin(), Index{0});
  }

  /// From the lowest byte of `box` to the highest. Strides may be negative.
  [[nodiscard]] Range bytes_of(const Box& box) const {
    Range bytes = shifted({0, encoding().stride}, corner_of(box));
    for (std::size_t axis = 0; axis < strides_.size(); ++axis) {
      const Index reach = (box.count[axis] - 1) * strides_[axis];
      (reach < 0 ? bytes.begin : bytes.end) += reach;
    }
    return bytes;
  }

  [[nodiscard]] DeviceBox place_of(const Box& box) const {
    require_inside(box);
    return {&device_, static_cast<const std::byte*>(data_.get()) + corner_of(box), box.count,
            strides_, encoding()};
  }

  std::shared_ptr<const void> data_;
  Shape strides_;
  Device& device_;
  mutable Excerpts excerpts_;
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
