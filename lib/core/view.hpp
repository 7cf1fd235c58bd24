#pragma once

#include <array>
#include <type_traits>

#include "core/index.hpp"

namespace gpuproc {

/// A dense, row-major array in the memory of the host or of a device. It does not own its values,
/// and only code that runs where they are may touch them.
template <class T, int Rank = 1>
struct View {
  T* data = nullptr;
  std::array<Index, Rank> shape{};

  /// The elements from one index of the first axis to the next.
  [[nodiscard]] constexpr Index stride() const {
    Index elements = 1;
    for (int axis = 1; axis < Rank; ++axis) elements *= shape[axis];
    return elements;
  }
  [[nodiscard]] constexpr Index size() const { return shape[0] * stride(); }
  [[nodiscard]] constexpr Index bytes() const { return size() * Index{sizeof(T)}; }

  /// An element of a vector, or else the array that has this index on the first axis.
  [[nodiscard]] constexpr decltype(auto) operator[](Index index) const {
    if constexpr (Rank == 1) {
      return data[index];
    } else {
      View<T, Rank - 1> inner{data + index * stride()};
      for (int axis = 1; axis < Rank; ++axis) inner.shape[axis - 1] = shape[axis];
      return inner;
    }
  }

  /// The array with only these indices of its first axis.
  [[nodiscard]] constexpr View part(Range indices) const {
    View some{data + indices.begin * stride(), shape};
    some.shape[0] = indices.size();
    return some;
  }

  [[nodiscard]] constexpr T* begin() const { return data; }
  [[nodiscard]] constexpr T* end() const { return data + size(); }

  /// A view decays as an array does, for kernels and libraries that take an address.
  constexpr operator T*() const { return data; }  // NOLINT(google-explicit-constructor)

  template <class Constant, std::enable_if_t<std::is_same_v<Constant, const T>, bool> = true>
  constexpr operator View<Constant, Rank>() const {  // NOLINT(google-explicit-constructor)
    return {data, shape};
  }
};

}  // namespace gpuproc
