#include "io/read/slice.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

class Sliced final : public Source {
 public:
  Sliced(ArrayInfo info, SourcePtr array, Box box, std::vector<std::size_t> kept_axes)
      : Source(std::move(info)),
        array_(std::move(array)),
        box_(std::move(box)),
        kept_axes_(std::move(kept_axes)) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    array_->read(in_array(box), type, out);
  }

  [[nodiscard]] std::optional<Order> stored_order() const override {
    return array_->stored_order();
  }
  void read_stored(const Box& box, std::byte* out) const override {
    array_->read_stored(in_array(box), out);
  }

  [[nodiscard]] std::optional<DeviceBox> on_device(const Box& box) const override {
    const std::optional<DeviceBox> there = array_->on_device(in_array(box));
    if (!there) return std::nullopt;
    DeviceBox part{there->device, there->first, box.count, {}, there->encoding};
    for (const std::size_t axis : kept_axes_) part.strides.push_back(there->strides[axis]);
    return part;
  }

  void will_read(double share) const override {
    array_->will_read(share * static_cast<double>(element_count(shape())) /
                      static_cast<double>(element_count(array_->shape())));
  }

 private:
  [[nodiscard]] Box in_array(const Box& box) const {
    Box whole = box_;
    for (std::size_t axis = 0; axis < kept_axes_.size(); ++axis) {
      whole.start[kept_axes_[axis]] += box.start[axis];
      whole.count[kept_axes_[axis]] = box.count[axis];
    }
    return whole;
  }

  SourcePtr array_;
  Box box_;
  std::vector<std::size_t> kept_axes_;
};

}  // namespace

std::size_t slice_start(const std::string& location) {
  return location.ends_with(']') ? location.rfind('[') : std::string::npos;
}

Slice::Slice(const std::string& text, const std::string& name, const Shape& shape,
             const std::string& flag)
    : box_(whole_box(shape)) {
  const auto require = [&](bool condition, const std::string& problem) {
    if (condition) return;
    throw UsageError("{}: the slice {} of {}, which has the shape {}, {}", flag, text, name,
                     to_string(shape), problem);
  };
  std::string inside = text.substr(1, text.size() - 2);
  std::erase(inside, ' ');
  std::vector<std::string> items = split(inside, ',');
  require(items.size() <= shape.size(), "has too many indices");
  items.resize(shape.size(), ":");

  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index size = shape[axis];
    const auto position = [&](const std::string& word) {
      const std::optional<Index> number = parse_integer(word);
      require(number.has_value(), fmt::format("has '{}' in place of an index or A:B", items[axis]));
      return *number < 0 ? *number + size : *number;
    };
    const std::size_t colon = items[axis].find(':');
    if (colon == std::string::npos) {
      const Index index = position(items[axis]);
      require(index >= 0 && index < size, "has an index outside its axis");
      box_.start[axis] = index;
      box_.count[axis] = 1;
      items[axis] = std::to_string(index);
      continue;
    }
    const std::string from = items[axis].substr(0, colon);
    const std::string to = items[axis].substr(colon + 1);
    const Range kept =
        intersect({0, size}, {from.empty() ? 0 : position(from), to.empty() ? size : position(to)});
    require(!kept.empty(), "is empty");
    box_.start[axis] = kept.begin;
    box_.count[axis] = kept.size();
    kept_axes_.push_back(axis);
    items[axis] = kept.size() == size ? ":" : fmt::format("{}:{}", kept.begin, kept.end);
  }
  text_ = "[" + join(items, ",") + "]";
}

SourcePtr Slice::of(SourcePtr array) const {
  ArrayInfo info{array->name() + text_, {}, array->encoding()};
  for (const std::size_t axis : kept_axes_) info.shape.push_back(box_.count[axis]);
  return std::make_shared<Sliced>(std::move(info), std::move(array), box_, kept_axes_);
}

}  // namespace gpuproc
