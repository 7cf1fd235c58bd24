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

PulseArray::PulseArray(SourcePtr source, EchoAxes axes, Index channel)
    : source_(std::move(source)), axes_(std::move(axes)), channel_(channel) {}

std::string PulseArray::description() const { return name() + " " + to_string(source_->shape()); }

Index PulseArray::size(EchoAxis axis) const {
  return has(axis) ? source_->shape()[std::ranges::find(axes_, axis) - axes_.begin()] : 1;
}

PulseArray PulseArray::with_source(SourcePtr other) const {
  if (other->shape() != source_->shape()) return PulseArray(std::move(other));
  return {std::move(other), axes_, channel_};
}

Index PulseArray::end_of_box(Index row) const { return round_up(row + 1, size(row_axis())); }

Box PulseArray::box_of(Range rows, Range samples) const {
  const Index together = size(row_axis());
  Box box;
  for (const EchoAxis axis : axes_) {
    Range range = samples;
    if (axis == EchoAxis::channel) range = {channel_, channel_ + 1};
    if (axis == EchoAxis::period) range = shifted({0, 1}, rows.begin / together);
    if (axis == row_axis()) range = shifted({0, rows.size()}, rows.begin % together);
    box.start.push_back(range.begin);
    box.count.push_back(range.size());
  }
  return box;
}

bool PulseArray::is_transposed(Order order) const {
  if (rows() == 1) return false;
  const bool rows_are_later =
      std::ranges::find(axes_, row_axis()) > std::ranges::find(axes_, EchoAxis::sample);
  return rows_are_later == (order == Order::row_major);
}

}  // namespace gpuproc
