#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "core/element_type.hpp"

namespace gpuproc {

enum class Scalar {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64
};

[[nodiscard]] Index size_of(Scalar scalar);
[[nodiscard]] bool is_integer(Scalar scalar);

/// How a file stores one real or complex number.
struct Encoding {
  Scalar scalar = Scalar::float32;
  bool swapped = false;  ///< The byte order is not this machine's.
  Index stride = 4;      ///< Bytes from one element to the next, with any padding.
  Index real_offset = 0;
  std::optional<Index> imaginary_offset;

  [[nodiscard]] bool is_complex() const { return imaginary_offset.has_value(); }
  friend bool operator==(const Encoding&, const Encoding&) = default;
};

[[nodiscard]] Encoding native_encoding(ElementType type);

/// Whether the two members of a record have the names of a real and an imaginary part.
[[nodiscard]] bool are_complex_parts(const std::string& real, const std::string& imaginary);

/// Names an encoding, such as "complex64", "int32" or "complex int16, big-endian".
[[nodiscard]] std::string to_string(const Encoding& encoding);

/// Converts stored values to a floating type: by value, never by reinterpreting bytes.
/// Real values gain a zero imaginary part; complex ones cannot become real.
class Decoder {
 public:
  Decoder(const Encoding& from, ElementType to);
  /// Copies the values as they are.
  explicit Decoder(const Encoding& kept) : from_(kept) {}

  /// True if the stored bytes are already the wanted ones.
  [[nodiscard]] bool is_copy() const { return !to_ || from_ == native_encoding(*to_); }
  [[nodiscard]] Index stored_size() const { return from_.stride; }
  [[nodiscard]] Index decoded_size() const { return to_ ? size_of(*to_) : from_.stride; }

  /// `stored` needs no alignment.
  void operator()(const std::byte* stored, Index count, std::byte* decoded) const;

 private:
  Encoding from_;
  std::optional<ElementType> to_;
};

}  // namespace gpuproc
