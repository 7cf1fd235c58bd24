#pragma once

#include <cstddef>

#include "core/error.hpp"
#include "core/view.hpp"

namespace gpuproc {

/// An array's type, shape and place in a buffer. One field serves the host's and the device's copy
/// of that buffer.
template <class T, int Rank = 1>
struct Field {
  Index offset = 0;
  std::array<Index, Rank> shape{};

  /// The number of elements, capped at kHuge.
  [[nodiscard]] Index size() const {
    Index elements = 1;
    for (const Index count : shape) elements = capped_product(elements, count);
    return elements;
  }

  [[nodiscard]] View<T, Rank> in(std::byte* buffer) const {
    return {reinterpret_cast<T*>(buffer + offset), shape};
  }
  [[nodiscard]] View<const T, Rank> in(const std::byte* buffer) const {
    return {reinterpret_cast<const T*>(buffer + offset), shape};
  }

  /// A field at the same place with a smaller shape, for a step that needs less than was declared.
  template <class... Counts>
  [[nodiscard]] Field<T, sizeof...(Counts)> shaped(Counts... counts) const {
    const Field<T, sizeof...(Counts)> smaller{offset, {Index{counts}...}};
    if (smaller.size() > size()) throw InternalError("an array is larger than its buffer");
    return smaller;
  }

  /// The field with only these indices of its first axis.
  [[nodiscard]] Field part(Range indices) const {
    Field some = *this;
    some.shape[0] = 1;
    some.offset += indices.begin * some.size() * Index{sizeof(T)};
    some.shape[0] = indices.size();
    return some;
  }
};

/// Lays arrays out one after another in one buffer, each aligned for any vector load. Declaring an
/// array here gives both the size of the buffer and the array's view.
class Packing {
 public:
  template <class T, class... Counts>
  Field<T, sizeof...(Counts)> add(Counts... shape) {
    const Field<T, sizeof...(Counts)> field{round_up(bytes_, kAlignment), {Index{shape}...}};
    bytes_ = std::min(kHuge, field.offset + capped_product(field.size(), sizeof(T)));
    return field;
  }

  [[nodiscard]] Index bytes() const { return bytes_; }

 private:
  static constexpr Index kAlignment = 128;
  Index bytes_ = 0;
};

}  // namespace gpuproc
