#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/json.hpp"
#include "core/source.hpp"

namespace gpuproc {

/// What an axis of an echo counts. One that has a `single` index needs no name.
enum class EchoAxis { period, pulse, channel, sample, single };
using EchoAxes = std::vector<EchoAxis>;

/// The names of the axes, in the order of EchoAxis.
[[nodiscard]] const std::vector<std::string>& echo_axis_names();
[[nodiscard]] Json spelling_of(EchoAxis axis);

/// Consecutive channels of an array, seen as rows of samples whatever its axes are. The rows are
/// the pulses of one period after those of another. An array without pulses is one row.
class PulseArray {
 public:
  PulseArray() = default;
  /// A vector, or a matrix with a row for each pulse. Throws InputError for any other shape.
  explicit PulseArray(SourcePtr source);
  /// There is one of `axes` for each of the source's, and one of them is the samples'.
  PulseArray(SourcePtr source, EchoAxes axes, Range channels = {0, 1});

  [[nodiscard]] const Source& source() const { return *source_; }
  [[nodiscard]] const SourcePtr& shared_source() const { return source_; }
  [[nodiscard]] const std::string& name() const { return source_->name(); }
  /// The name and the shape, for a message.
  [[nodiscard]] std::string description() const;

  [[nodiscard]] bool has(EchoAxis axis) const { return std::ranges::count(axes_, axis) > 0; }
  /// 1 for an axis that the array lacks.
  [[nodiscard]] Index size(EchoAxis axis) const;
  [[nodiscard]] Index rows() const { return size(EchoAxis::period) * size(EchoAxis::pulse); }
  [[nodiscard]] Index length() const { return size(EchoAxis::sample); }
  [[nodiscard]] Index samples() const { return capped_product(rows(), length()); }
  [[nodiscard]] Range channels() const { return channels_; }

  /// Other channels of it, if it has such an axis.
  [[nodiscard]] PulseArray with_channels(Range others) const {
    return {source_, axes_, has(EchoAxis::channel) ? others : channels_};
  }
  /// Another array of the same shape, seen in the same way.
  [[nodiscard]] PulseArray with_source(SourcePtr other) const;
  /// As with_source(), for an array whose first axis, which is the samples', has another length.
  [[nodiscard]] PulseArray with_other_length(SourcePtr other) const {
    return {std::move(other), axes_, channels_};
  }

  /// The first row after `row` that one box cannot hold together with it.
  [[nodiscard]] Index end_of_box(Index row) const;
  [[nodiscard]] Box box_of(Range rows, Range channels, Range samples) const;
  /// A box's rows (0), channels (1) and samples (2), from the slowest to the fastest when it is
  /// read in this order.
  [[nodiscard]] std::array<int, 3> nesting(Order order) const;

 private:
  /// The axis along which neighbouring rows lie.
  [[nodiscard]] EchoAxis row_axis() const {
    return has(EchoAxis::pulse) ? EchoAxis::pulse : EchoAxis::period;
  }

  SourcePtr source_;
  EchoAxes axes_;
  Range channels_{0, 1};
};

}  // namespace gpuproc
