#include "io/hdf5/read/netcdf_conventions.hpp"

#include <array>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/types.hpp"

namespace gpuproc::hdf5 {
namespace {

/// What netCDF leaves in unwritten cells unless `_FillValue` says otherwise, in the order of
/// Scalar. It has no float16.
constexpr std::array<double, 11> kDefaultFill{
    -127, 255, -32767, 65535, -2147483647, 4294967295, -0x1p63, 0x1p64, NAN, 0x1.ep122, 0x1.ep122};

int bits_of(Scalar scalar) { return static_cast<int>(8 * size_of(scalar)); }

bool type_holds(Scalar scalar, double value) {
  if (!is_integer(scalar)) {
    return scalar == Scalar::float64 || std::isnan(value) || static_cast<float>(value) == value;
  }
  const double end = std::ldexp(1, bits_of(scalar) - (is_signed_integer(scalar) ? 1 : 0));
  // As a double, the largest value of 64 bits is rounded up to the end.
  return value == std::floor(value) && value <= end - 1 &&
         value >= (is_signed_integer(scalar) ? -end : 0);
}

class Conventions {
 public:
  explicit Conventions(const OpenDataset& dataset)
      : dataset_(dataset), encoding_(dataset.info.encoding) {}

  Packed read() {
    packed_.is_unsigned = is_signed_integer(encoding_.scalar) &&
                          lower_case(text_attribute(*dataset_.id, "_Unsigned")) == "true";
    const bool has_fill = add_markers("_FillValue");
    add_markers("missing_value");
    if (!encoding_.is_complex()) {
      if (!has_fill) add_default_fill();
      read_valid_range();
    }
    packed_.scale = factor("scale_factor", 1);
    packed_.offset = factor("add_offset", 0);
    return packed_;
  }

 private:
  struct Numbers {
    std::vector<Complex128> values;
    bool are_complex = false;
  };

  void pass_over(const char* name, const std::string& cause) const {
    log::warning("{}: the attribute {} {}, and is ignored", dataset_.info.name, name, cause);
  }

  /// None if there is no such attribute.
  [[nodiscard]] Numbers numbers(const char* name) const {
    if (!has_attribute(*dataset_.id, name)) return {};
    const Id attribute(H5Aopen(*dataset_.id, name, H5P_DEFAULT));
    const Id type = readable_type(*Id(H5Aget_type(*attribute)));
    const std::optional<Encoding> encoding = encoding_of(*type);
    const Index count = element_count(shape_of(*Id(H5Aget_space(*attribute))));
    if (!encoding || count == 0 || count > kKiB) {
      pass_over(name, "is no number or short list of them");
      return {};
    }
    std::vector<std::byte> stored(count * encoding->stride);
    check(H5Aread(*attribute, *type, stored.data()));
    Numbers found{std::vector<Complex128>(count), encoding->is_complex()};
    Decoder(*encoding, ElementType::complex128)(stored.data(), count,
                                                reinterpret_cast<std::byte*>(found.values.data()));
    return found;
  }

  /// The numbers of an attribute that is compared with stored values, and so must fit their type.
  [[nodiscard]] Numbers stored_numbers(const char* name) const {
    Numbers found = numbers(name);
    for (Complex128& number : found.values) {
      for (double* part : {&number.re, &number.im}) {
        if (!type_holds(encoding_.scalar, *part) ||
            (found.are_complex && !encoding_.is_complex())) {
          if (!std::isnan(*part)) pass_over(name, "does not fit the type " + to_string(encoding_));
          return {};
        }
        if (packed_.is_unsigned && *part < 0) *part += std::ldexp(1, bits_of(encoding_.scalar));
      }
    }
    return found;
  }

  bool add_markers(const char* name) {
    const Numbers markers = stored_numbers(name);
    for (const Complex128 marker : markers.values) {
      if (!markers.are_complex) {
        packed_.add_missing(marker.re, encoding_);
      } else if (!std::isunordered(marker.re, marker.im)) {
        packed_.missing_complex = marker;
      }
    }
    return !markers.values.empty();
  }

  /// Adds netCDF's default fill value. This is only for netCDF's variables: in other HDF5 files,
  /// 65535 and its like are ordinary values.
  void add_default_fill() {
    const double usual = kDefaultFill.at(static_cast<std::size_t>(encoding_.scalar));
    double declared = 0;
    Decoder(encoding_, ElementType::float64)(dataset_.fill_value().data(), 1,
                                             reinterpret_cast<std::byte*>(&declared));
    const bool is_netcdf = has_attribute(*Id(H5Iget_file_id(*dataset_.id)), "_NCProperties");
    // Bytes have no value to spare, unless their writer asked for filling.
    if (declared == usual ? is_netcdf || has_attribute(*dataset_.id, "DIMENSION_LIST")
                          : is_netcdf && size_of(encoding_.scalar) > 1) {
      packed_.add_missing(usual, encoding_);
    }
  }

  void read_valid_range() {
    if (const Numbers range = stored_numbers("valid_range"); range.values.size() == 2) {
      packed_.least = range.values[0].re;
      packed_.most = range.values[1].re;
      return;
    }
    for (const Complex128 least : stored_numbers("valid_min").values) packed_.least = least.re;
    for (const Complex128 most : stored_numbers("valid_max").values) packed_.most = most.re;
  }

  [[nodiscard]] double factor(const char* name, double otherwise) const {
    const Numbers found = numbers(name);
    if (found.values.size() == 1 && !found.are_complex) return found.values.front().re;
    if (!found.values.empty()) pass_over(name, "is not one real number");
    return otherwise;
  }

  const OpenDataset& dataset_;
  const Encoding& encoding_;
  Packed packed_;
};

}  // namespace

Packed netcdf_packing(const OpenDataset& dataset) { return Conventions(dataset).read(); }

}  // namespace gpuproc::hdf5
