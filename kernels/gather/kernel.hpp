#pragma once

#include "core/encoding.hpp"
#include "kernels/common/team.hpp"

namespace gpuproc {

/// Copies an array of any strides and any number type into a dense one of a floating type.
struct GatherKernel {
  static constexpr int kMostAxes = 8;
  /// A cell is a run of the dense elements.
  static constexpr Index kCellLength = 4 * kKiB;

  const std::byte* from;
  Scalar scalar;
  bool is_complex;
  int axes;  ///< At least one.
  std::array<Index, kMostAxes> counts;
  std::array<Index, kMostAxes> strides;  ///< In bytes.
  Index elements;
  ElementType type;
  std::byte* to;

  [[nodiscard]] Extent cells() const { return {1, divide_up(elements, kCellLength)}; }
  [[nodiscard]] static Index cell_work() { return kCellLength; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index /*row*/, Index cell, const Team& team) const {
    const Index first = cell * kCellLength;
    team.each({first, std::min(elements, first + kCellLength)}, [&](Index i) {
      const std::byte* element = from + offset_of(i);
      const Complex128 z{part(element, 0), is_complex ? part(element, 1) : 0};
      switch (type) {
        case ElementType::float32:
          return store(i, static_cast<float>(z.re));
        case ElementType::float64:
          return store(i, z.re);
        case ElementType::complex64:
          return store(i, narrowed(z));
        default:
          return store(i, z);
      }
    });
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Index offset_of(Index element) const {
    Index offset = 0;
    for (int axis = axes - 1; axis > 0; --axis) {
      offset += element % counts[axis] * strides[axis];
      element /= counts[axis];
    }
    return offset + element * strides[0];
  }

  template <class T>
  GPUPROC_HOST_DEVICE void store(Index element, T value) const {
    reinterpret_cast<T*>(to)[element] = value;
  }

  template <class T>
  [[nodiscard]] GPUPROC_HOST_DEVICE static double load(const std::byte* element, int number) {
    return static_cast<double>(reinterpret_cast<const T*>(element)[number]);
  }

  /// Number 0 is the real part, and 1 the imaginary one.
  [[nodiscard]] GPUPROC_HOST_DEVICE double part(const std::byte* element, int number) const {
    switch (scalar) {
      case Scalar::int8:
        return load<std::int8_t>(element, number);
      case Scalar::uint8:
        return load<std::uint8_t>(element, number);
      case Scalar::int16:
        return load<std::int16_t>(element, number);
      case Scalar::uint16:
        return load<std::uint16_t>(element, number);
      case Scalar::int32:
        return load<std::int32_t>(element, number);
      case Scalar::uint32:
        return load<std::uint32_t>(element, number);
      case Scalar::int64:
        return load<std::int64_t>(element, number);
      case Scalar::uint64:
        return load<std::uint64_t>(element, number);
      case Scalar::float64:
        return load<double>(element, number);
      default:
        return load<float>(element, number);
    }
  }
};

/// Copies dense rows of bytes to rows that lie `pitch` bytes apart.
struct SpreadKernel {
  static constexpr Index kCellBytes = 16 * kKiB;

  const std::byte* from;
  Extent bytes;
  std::byte* to;
  Index pitch;

  [[nodiscard]] Extent cells() const { return {bytes.rows, divide_up(bytes.columns, kCellBytes)}; }
  [[nodiscard]] Index cell_work() const { return std::min(bytes.columns, Index{kCellBytes}); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index cell, const Team& team) const {
    team.each({cell * kCellBytes, std::min(bytes.columns, (cell + 1) * kCellBytes)},
              [&](Index i) { to[row * pitch + i] = from[row * bytes.columns + i]; });
  }
};

}  // namespace gpuproc
