#include "core/encoding.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <array>
#include <bit>
#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/vectorise.hpp"

namespace gpuproc {
namespace {

struct ScalarFacts {
  const char* name;
  Index size;
};
constexpr std::array<ScalarFacts, 11> kScalars{{{"int8", 1},
                                                {"uint8", 1},
                                                {"int16", 2},
                                                {"uint16", 2},
                                                {"int32", 4},
                                                {"uint32", 4},
                                                {"int64", 8},
                                                {"uint64", 8},
                                                {"float16", 2},
                                                {"float32", 4},
                                                {"float64", 8}}};

enum class Half : std::uint16_t {};

/// Free of branches, so that it vectorises, and of subnormal floats, which are slow.
GPUPROC_HOST_DEVICE float widen(Half half) {
  const auto bits = static_cast<std::uint32_t>(half);
  const std::uint32_t magnitude = bits & 0x7fffU;
  const std::uint32_t rebias = magnitude >= 0x7c00U ? 224U << 23U : 112U << 23U;
  const float normal = std::bit_cast<float>((magnitude << 13U) + rebias);
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;
  const auto value = std::bit_cast<std::uint32_t>(magnitude < 0x400U ? subnormal : normal);
  const std::uint32_t quiet = magnitude > 0x7c00U ? 1U << 22U : 0;  // As the hardware makes a NaN.
  return std::bit_cast<float>(value | quiet | (bits & 0x8000U) << 16U);
}

template <class Stored, class Real>
GPUPROC_HOST_DEVICE Real load(const std::byte* bytes) {
  Stored value;
  std::memcpy(&value, bytes, sizeof value);
  if constexpr (std::is_same_v<Stored, Half>) {
    return static_cast<Real>(widen(value));
  } else {
    return static_cast<Real>(value);
  }
}

template <class Stored, class Real>
GPUPROC_VECTORISED void convert_dense(const std::byte* __restrict stored, Index count,
                                      Real* __restrict out) {
  for (Index i = 0; i < count; ++i) out[i] = load<Stored, Real>(stored + i * sizeof(Stored));
}

#ifdef __x86_64__
__attribute__((target("avx,f16c"))) void widen_eights(const std::byte* stored, Index count,
                                                      float* out) {
  for (Index i = 0; i < count; i += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(stored + 2 * i));
    _mm256_storeu_ps(out + i, _mm256_cvtph_ps(halves));
  }
}
#endif

/// Converts the first values with the CPU's own instruction, which compilers do not find, and
/// returns how many.
template <class Stored, class Real>
Index convert_in_hardware([[maybe_unused]] const std::byte* stored, [[maybe_unused]] Index count,
                          [[maybe_unused]] Real* out) {
#ifdef __x86_64__
  if constexpr (std::is_same_v<Stored, Half> && std::is_same_v<Real, float>) {
    if (__builtin_cpu_supports("avx2")) {  // Every such CPU has F16C.
      widen_eights(stored, count - count % 8, out);
      return count - count % 8;
    }
  }
#endif
  return 0;
}

template <class Stored, class Real>
void convert(const Encoding& from, const std::byte* stored, Index count, bool complex, Real* out) {
  constexpr Index kSize = sizeof(Stored);
  const Index parts = complex ? 2 : 1;
  if (!from.swapped && from.stride == parts * kSize && from.real_offset == 0 &&
      from.is_complex() == complex) {
    const Index done = convert_in_hardware<Stored>(stored, count * parts, out);
    convert_dense<Stored>(stored + done * kSize, count * parts - done, out + done);
    return;
  }
  const auto component = [&from](const std::byte* bytes) {
    if (!from.swapped) return load<Stored, Real>(bytes);
    std::array<std::byte, kSize> reversed{};
    std::reverse_copy(bytes, bytes + kSize, reversed.begin());
    return load<Stored, Real>(reversed.data());
  };
  for (Index i = 0; i < count; ++i, stored += from.stride) {
    *out++ = component(stored + from.real_offset);
    if (complex) *out++ = from.imaginary_offset ? component(stored + *from.imaginary_offset) : 0;
  }
}

template <class Real>
void convert_any(const Encoding& from, const std::byte* stored, Index count, bool complex,
                 std::byte* decoded) {
  constexpr std::array kConverters{
      convert<std::int8_t, Real>,   convert<std::uint8_t, Real>,  convert<std::int16_t, Real>,
      convert<std::uint16_t, Real>, convert<std::int32_t, Real>,  convert<std::uint32_t, Real>,
      convert<std::int64_t, Real>,  convert<std::uint64_t, Real>, convert<Half, Real>,
      convert<float, Real>,         convert<double, Real>};
  kConverters.at(static_cast<std::size_t>(from.scalar))(from, stored, count, complex,
                                                        reinterpret_cast<Real*>(decoded));
}

}  // namespace

Index size_of(Scalar scalar) { return kScalars.at(static_cast<std::size_t>(scalar)).size; }

bool is_integer(Scalar scalar) { return scalar < Scalar::float16; }

Encoding native_encoding(ElementType type) {
  Encoding encoding{.scalar = is_single_precision(type) ? Scalar::float32 : Scalar::float64,
                    .stride = size_of(type)};
  if (type == ElementType::int64) encoding.scalar = Scalar::int64;
  if (type == ElementType::uint8) encoding.scalar = Scalar::uint8;
  if (is_complex(type)) encoding.imaginary_offset = size_of(type) / 2;
  return encoding;
}

bool are_complex_parts(const std::string& real, const std::string& imaginary) {
  constexpr std::array<std::string_view, 5> kNames{"r,i", "real,imag", "real,imaginary", "re,im",
                                                   "i,q"};
  return std::ranges::count(kNames, lower_case(real + "," + imaginary)) > 0;
}

std::string to_string(const Encoding& encoding) {
  std::string name = kScalars.at(static_cast<std::size_t>(encoding.scalar)).name;
  if (encoding.is_complex()) {
    name = encoding.scalar >= Scalar::float32
               ? fmt::format("complex{}", 16 * size_of(encoding.scalar))
               : "complex " + name;
  }
  const bool big_endian = encoding.swapped == (std::endian::native == std::endian::little);
  return big_endian ? name + ", big-endian" : name;
}

Decoder::Decoder(const Encoding& from, ElementType to) : from_(from), to_(to) {
  if (is_copy()) {
    to_.reset();  // That spares each short run the comparison.
  } else if (to == ElementType::uint8 || (to == ElementType::int64 && !is_integer(from.scalar)) ||
             (from.is_complex() && !is_complex(to))) {
    throw InternalError("{} cannot be read as {}", to_string(from), to_string(native_encoding(to)));
  }
}

void Decoder::operator()(const std::byte* stored, Index count, std::byte* decoded) const {
  if (is_copy()) {
    std::memcpy(decoded, stored, count * from_.stride);
  } else if (to_ == ElementType::int64) {
    convert_any<Index>(from_, stored, count, false, decoded);
  } else if (is_single_precision(*to_)) {
    convert_any<float>(from_, stored, count, is_complex(*to_), decoded);
  } else {
    convert_any<double>(from_, stored, count, is_complex(*to_), decoded);
  }
}

}  // namespace gpuproc
