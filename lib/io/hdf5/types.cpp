#include "io/hdf5/types.hpp"

#include <array>
#include <bit>

#include "core/text.hpp"

namespace gpuproc::hdf5 {
namespace {

constexpr Index kLargestElement = 64 * kKiB;  // With its padding.

/// Whether this is the type in which h5py stores NumPy's bool.
bool is_boolean(hid_t type) {
  return H5Tget_class(type) == H5T_ENUM && H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 &&
         H5Tget_member_index(type, "FALSE") == 0;
}

std::optional<Scalar> scalar_of(hid_t type) {
  if (is_boolean(type)) return Scalar::uint8;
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

std::optional<Encoding> real_encoding(hid_t type) {
  const std::optional<Scalar> scalar = scalar_of(type);
  const H5T_order_t order = scalar ? H5Tget_order(type) : H5T_ORDER_NONE;
  if (order != H5T_ORDER_LE && order != H5T_ORDER_BE) return std::nullopt;
  const bool swapped = order != H5Tget_order(H5T_NATIVE_INT);
  return Encoding{*scalar, swapped && size_of(*scalar) > 1, size_of(*scalar)};
}

/// An array, or the complex type of HDF5 2.
bool is_pair(hid_t type) {
#if H5_VERSION_GE(2, 0, 0)
  if (H5Tget_class(type) == H5T_COMPLEX) return true;
#endif
  return H5Tget_class(type) == H5T_ARRAY;
}

std::optional<Encoding> pair_encoding(hid_t type) {
  std::optional<Encoding> encoding = real_encoding(*Id(H5Tget_super(type)));
  if (!encoding || static_cast<Index>(H5Tget_size(type)) != 2 * encoding->stride) {
    return std::nullopt;
  }
  encoding->imaginary_offset = encoding->stride;
  encoding->stride *= 2;
  return encoding;
}

std::optional<Encoding> compound_encoding(const H5::CompType& type) {
  if (type.getNmembers() != 2) return std::nullopt;
  const auto member = [&](unsigned i) {
    return real_encoding(*Id(H5Tget_member_type(type.getId(), i)));
  };
  std::optional<Encoding> encoding = member(0);
  if (!encoding || encoding != member(1)) return std::nullopt;
  const auto size = static_cast<Index>(type.getSize());

  for (const unsigned real : {0U, 1U}) {
    if (!are_complex_parts(type.getMemberName(real), type.getMemberName(1 - real))) continue;
    encoding->real_offset = static_cast<Index>(type.getMemberOffset(real));
    encoding->imaginary_offset = static_cast<Index>(type.getMemberOffset(1 - real));
    const Index last = std::max(encoding->real_offset, *encoding->imaginary_offset);
    if (size > kLargestElement || last + encoding->stride > size) return std::nullopt;
    encoding->stride = size;
    return encoding;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Encoding> encoding_of(hid_t type) {
  if (H5Tget_class(type) == H5T_COMPOUND) return compound_encoding(H5::CompType(type));
  return is_pair(type) ? pair_encoding(type) : real_encoding(type);
}

std::optional<Encoding> encoding_of(const H5::DataType& type) { return encoding_of(type.getId()); }

Id component_of(hid_t type) {
  if (H5Tget_class(type) == H5T_COMPOUND) return Id(H5Tget_member_type(type, 0));
  return Id(is_pair(type) ? H5Tget_super(type) : H5Tcopy(type));
}

Id with_component(hid_t type, hid_t component) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ARRAY) {
    const hsize_t length = H5Tget_size(type) / H5Tget_size(*component_of(type));
    return Id(H5Tarray_create2(component, 1, &length));
  }
#if H5_VERSION_GE(2, 0, 0)
  if (kind == H5T_COMPLEX) return Id(H5Tcomplex_create(component));
#endif
  if (kind != H5T_COMPOUND) return Id(H5Tcopy(component));
  const std::size_t size = H5Tget_size(component);
  Id compound(H5Tcreate(H5T_COMPOUND, 2 * size));
  for (const unsigned i : {0U, 1U}) {
    check(H5Tinsert(*compound, H5::CompType(type).getMemberName(i).c_str(), i * size, component));
  }
  return compound;
}

Id readable_type(hid_t stored) {
  const bool is_compound = H5Tget_class(stored) == H5T_COMPOUND;
  if (is_compound && (H5Tget_nmembers(stored) != 2 ||
                      H5Tequal(*component_of(stored), *Id(H5Tget_member_type(stored, 1))) <= 0)) {
    return Id(H5Tcopy(stored));
  }
  const Id component = component_of(stored);
  if (H5Tget_class(*component) != H5T_INTEGER || H5Tget_precision(*component) > 64 ||
      scalar_of(*component)) {
    return Id(H5Tcopy(stored));
  }
  return with_component(stored, *Id(H5Tget_native_type(*component, H5T_DIR_ASCEND)));
}

bool is_signed_integer(Scalar scalar) {
  return is_integer(scalar) && static_cast<int>(scalar) % 2 == 0;
}

std::string describe(hid_t type) {
  if (is_boolean(type)) return "bool";
  if (const std::optional<Encoding> encoding = encoding_of(type)) return to_string(*encoding);
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_STRING) return "string";
  if (kind == H5T_ENUM) return "enumeration";
  if (kind == H5T_INTEGER || kind == H5T_FLOAT) {
    return fmt::format("{}-bit {}", H5Tget_precision(type),
                       kind == H5T_FLOAT ? "float" : "integer");
  }
  if (kind != H5T_COMPOUND) {
    return fmt::format("{} ({} bytes)", kind == H5T_ARRAY ? "array" : "other", H5Tget_size(type));
  }
  const H5::CompType compound(type);
  std::vector<std::string> members;
  members.reserve(compound.getNmembers());
  for (int i = 0; i < compound.getNmembers(); ++i) members.push_back(compound.getMemberName(i));
  return "compound {" + join(members, ", ") + "}";
}

void refuse_type(const std::string& dataset, const std::string& type) {
  throw InputError(
      "{} has the type {}, which is no real or complex layout that we know{}", dataset, type,
      type.starts_with("compound")
          ? "; it needs two members of one number type, called r,i or real,imag or re,im or I,Q"
          : "");
}

H5::DataType output_type(ElementType type, const std::string& names) {
  if (type == ElementType::int64) return H5::PredType::NATIVE_INT64;
  if (type == ElementType::uint8) return H5::PredType::NATIVE_UINT8;
  const H5::PredType& real =
      is_single_precision(type) ? H5::PredType::NATIVE_FLOAT : H5::PredType::NATIVE_DOUBLE;
  if (!is_complex(type)) return real;
  const H5::CompType compound(2 * real.getSize());
  compound.insertMember(split(names, ',').front(), 0, real);
  compound.insertMember(split(names, ',').back(), real.getSize(), real);
  return compound;
}

}  // namespace gpuproc::hdf5
