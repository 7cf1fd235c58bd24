#pragma once

#include "core/packing.hpp"
#include "pipeline/computation.hpp"

namespace gpuproc {

/// The packing of an output buffer. Declaring a result also names the block of its dataset that it
/// holds, so the buffer's size, the kernels' views and the step's results cannot disagree.
class OutputPacking : public Packing {
 public:
  /// The `entries` of the layout's next dataset, each of `entry_shape`. Results are declared in the
  /// order of the layout.
  template <class T, class... Counts>
  Field<T, 1 + sizeof...(Counts)> result(Range entries, Counts... entry_shape) {
    const auto field = add<T>(entries.size(), entry_shape...);
    const Range columns{0, field.part({0, 1}).size()};
    blocks_.push_back({{length_of(blocks_), entries, columns}, field.offset});
    return field;
  }

  /// As above, for a dataset whose type only the job knows. The field's last axis counts bytes.
  Field<std::byte, 3> result(ElementType type, Range entries, Index entry_length) {
    const auto field = add<std::byte>(entries.size(), entry_length, size_of(type));
    blocks_.push_back({{length_of(blocks_), entries, {0, entry_length}}, field.offset});
    return field;
  }

  [[nodiscard]] const std::vector<FinishedBlock>& blocks() const { return blocks_; }

 private:
  std::vector<FinishedBlock> blocks_;
};

}  // namespace gpuproc
