#include "ops/pulsed/inputs/pulse_array.hpp"

#include "core/error.hpp"

namespace gpuproc {
namespace {

EchoAxes plain_axes(const Source& source) {
  using enum EchoAxis;
  const Shape& shape = source.shape();
  if (shape.size() > 2) {
    throw InputError(
        "{} has the shape {}, but must be (samples) or (pulses, samples); name a slice of it, such "
        "as 'NAME[0,:,:]'",
        source.name(), to_string(shape));
  }
  if (shape.size() < 2) return EchoAxes(shape.size(), sample);
  return shape[1] == 1 ? EchoAxes{sample, pulse} : EchoAxes{pulse, sample};
}

}  // namespace

const std::vector<std::string>& echo_axis_names() {
  static const std::vector<std::string> names{"period", "pulse", "channel", "sample"};
  return names;
}

Json spelling_of(EchoAxis axis) { return echo_axis_names()[static_cast<int>(axis)]; }

PulseArray::PulseArray(SourcePtr source)
    : source_(std::move(source)), axes_(plain_axes(*source_)) {}

PulseArray::PulseArray(SourcePtr source, EchoAxes axes, Range channels)
    : source_(std::move(source)), axes_(std::move(axes)), channels_(channels) {}

std::string PulseArray::description() const { return name() + " " + to_string(source_->shape()); }

Index PulseArray::size(EchoAxis axis) const {
  return has(axis) ? source_->shape()[std::ranges::find(axes_, axis) - axes_.begin()] : 1;
}

PulseArray PulseArray::with_source(SourcePtr other) const {
  if (other->shape() != source_->shape()) return PulseArray(std::move(other));
  return {std::move(other), axes_, channels_};
}

Index PulseArray::end_of_box(Index row) const { return round_up(row + 1, size(row_axis())); }

Box PulseArray::box_of(Range rows, Range channels, Range samples) const {
  const Index together = size(row_axis());
  Box box;
  for (const EchoAxis axis : axes_) {
    Range range = samples;
    if (axis == EchoAxis::channel) range = channels;
    if (axis == EchoAxis::single) range = {0, 1};
    if (axis == EchoAxis::period) range = shifted({0, 1}, rows.begin / together);
    if (axis == row_axis()) range = shifted({0, rows.size()}, rows.begin % together);
    box.start.push_back(range.begin);
    box.count.push_back(range.size());
  }
  return box;
}

std::array<int, 3> PulseArray::nesting(Order order) const {
  const std::array counts{rows(), channels_.size(), Index{2}};
  const std::array kinds{row_axis(), EchoAxis::channel, EchoAxis::sample};
  std::array nested{0, 1, 2};
  std::ranges::stable_sort(nested, {}, [&](int which) {
    const Index place = std::ranges::find(axes_, kinds[which]) - axes_.begin();
    if (counts[which] == 1) return -kHuge;
    return order == Order::row_major ? place : -place;
  });
  return nested;
}

}  // namespace gpuproc
