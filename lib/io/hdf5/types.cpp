#include "io/hdf5/types.hpp"

#include <array>
#include <bit>

#include "core/text.hpp"

namespace gpuproc::hdf5 {
namespace {

std::optional<Scalar> scalar_of(hid_t type) {
  const std::size_t size = H5Tget_size(type);
  const H5T_class_t kind = H5Tget_class(type);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT) return std::nullopt;
  if (H5Tget_precision(type) != 8 * size || !std::has_single_bit(size) || size > 8) {
    return std::nullopt;
  }
  const int width = std::countr_zero(size);
  if (kind == H5T_INTEGER) {
    return static_cast<Scalar>(2 * width + (H5Tget_sign(type) == H5T_SGN_NONE ? 1 : 0));
  }
  // The bias tells IEEE formats from others of the same size, such as bfloat16.
  constexpr std::array<std::size_t, 4> kBias{0, 15, 127, 1023};
  if (width == 0 || H5Tget_ebias(type) != kBias.at(width)) return std::nullopt;
  return static_cast<Scalar>(static_cast<int>(Scalar::float16) + width - 1);
}

std::optional<Encoding> real_encoding(const H5::DataType& type) {
  const std::optional<Scalar> scalar = scalar_of(type.getId());
  if (!scalar) return std::nullopt;
  const bool swapped = H5Tget_order(type.getId()) != H5Tget_order(H5T_NATIVE_INT);
  return Encoding{*scalar, swapped && size_of(*scalar) > 1, size_of(*scalar)};
}

std::optional<Encoding> compound_encoding(const H5::CompType& type) {
  if (type.getNmembers() != 2) return std::nullopt;
  std::optional<Encoding> encoding = real_encoding(type.getMemberDataType(0));
  if (!encoding || encoding != real_encoding(type.getMemberDataType(1))) return std::nullopt;
  constexpr std::array<std::string_view, 4> kNames{"r,i", "real,imag", "re,im", "i,q"};
  for (const unsigned real : {0U, 1U}) {
    const std::string names =
        lower_case(type.getMemberName(real) + "," + type.getMemberName(1 - real));
    if (std::find(kNames.begin(), kNames.end(), names) == kNames.end()) continue;
    encoding->stride = static_cast<Index>(type.getSize());
    encoding->real_offset = static_cast<Index>(type.getMemberOffset(real));
    encoding->imaginary_offset = static_cast<Index>(type.getMemberOffset(1 - real));
    return encoding;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Encoding> encoding_of(const H5::DataType& type) {
  return type.getClass() == H5T_COMPOUND ? compound_encoding(H5::CompType(type.getId()))
                                         : real_encoding(type);
}

std::string describe(const H5::DataType& type) {
  if (const std::optional<Encoding> encoding = encoding_of(type)) return to_string(*encoding);
  if (type.getClass() == H5T_STRING) return "string";
  if (type.getClass() != H5T_COMPOUND) return fmt::format("other ({} bytes)", type.getSize());
  const H5::CompType compound(type.getId());
  std::vector<std::string> members;
  members.reserve(compound.getNmembers());
  for (int i = 0; i < compound.getNmembers(); ++i) members.push_back(compound.getMemberName(i));
  return "compound {" + join(members, ", ") + "}";
}

H5::DataType output_type(ElementType type) {
  if (type == ElementType::int64) return H5::PredType::NATIVE_INT64;
  const H5::PredType& real =
      is_single_precision(type) ? H5::PredType::NATIVE_FLOAT : H5::PredType::NATIVE_DOUBLE;
  if (!is_complex(type)) return real;
  const H5::CompType compound(2 * real.getSize());
  compound.insertMember("r", 0, real);
  compound.insertMember("i", real.getSize(), real);
  return compound;
}

}  // namespace gpuproc::hdf5
