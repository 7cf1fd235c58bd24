#pragma once

#include <cstdint>
#include <type_traits>

#include "core/complex.hpp"
#include "core/index.hpp"

namespace gpuproc {

/// The types that arrays have in memory and in outputs. Inputs are converted to one of them.
enum class ElementType { float32, float64, complex64, complex128, int64, uint8 };

[[nodiscard]] constexpr bool is_complex(ElementType type) {
  return type == ElementType::complex64 || type == ElementType::complex128;
}

[[nodiscard]] constexpr bool is_integer(ElementType type) { return type >= ElementType::int64; }

[[nodiscard]] constexpr bool is_single_precision(ElementType type) {
  return type == ElementType::float32 || type == ElementType::complex64;
}

[[nodiscard]] constexpr Index size_of(ElementType type) {
  if (type == ElementType::uint8) return 1;
  return Index{is_single_precision(type) ? 4 : 8} * (is_complex(type) ? 2 : 1);
}

[[nodiscard]] constexpr ElementType floating_type(bool complex, bool single_precision) {
  if (complex) return single_precision ? ElementType::complex64 : ElementType::complex128;
  return single_precision ? ElementType::float32 : ElementType::float64;
}

template <class T>
[[nodiscard]] constexpr ElementType element_type_of() {
  if constexpr (std::is_same_v<T, std::int64_t>) {
    return ElementType::int64;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return ElementType::uint8;
  } else if constexpr (std::is_floating_point_v<T>) {
    return floating_type(false, std::is_same_v<T, float>);
  } else {
    static_assert(std::is_same_v<T, Complex64> || std::is_same_v<T, Complex128>);
    return floating_type(true, std::is_same_v<T, Complex64>);
  }
}

}  // namespace gpuproc
