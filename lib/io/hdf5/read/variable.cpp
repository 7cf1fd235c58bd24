#include "io/hdf5/read/variable.hpp"

#include <array>
#include <cmath>

#include "io/hdf5/attributes.hpp"
#include "io/hdf5/read/filters.hpp"
#include "io/hdf5/types.hpp"

namespace gpuproc::hdf5 {
namespace {

void set_not_numbers(DatasetInfo& entry, std::string type) {
  entry.type = std::move(type);
  entry.encoding.reset();
}

/// MATLAB stores text and objects as integers, and an empty array as its list of dimensions.
void apply_matlab_class(hid_t dataset, const std::string& matlab_class, DatasetInfo& entry) {
  const bool numeric = matlab_class == "double" || matlab_class == "single" ||
                       matlab_class == "logical" || matlab_class.starts_with("int") ||
                       matlab_class.starts_with("uint");
  if (!numeric) set_not_numbers(entry, "MATLAB " + matlab_class);
  if (has_attribute(dataset, "MATLAB_empty")) entry.shape = {0, 0};
}

void read_octave_range(hid_t dataset, Variable& variable) {
  const Id stored(H5Dget_type(dataset));
  const Id type(H5Tcreate(H5T_COMPOUND, sizeof(OctaveRange)));
  std::size_t offset = 0;
  for (const char* member : {"base", "limit", "increment"}) {
    check(H5Tget_member_index(*stored, member));  // Or reading would pass over it in silence.
    check(H5Tinsert(*type, member, offset, H5T_NATIVE_DOUBLE));
    offset += sizeof(double);
  }
  OctaveRange range{};
  check(H5Dread(dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, &range));
  const Attributes attributes = read_attributes(dataset);
  if (number_in(attributes, "OCTAVE_RANGE_REVERSE").value_or(0) != 0) range.increment *= -1;
  const double steps = (range.limit - range.base) / range.increment * (1 + 0x1p-50);
  const double count = number_in(attributes, "OCTAVE_RANGE_NELEM").value_or(std::floor(steps) + 1);
  variable.range = range;
  variable.entry.shape = {1, count > 0 ? static_cast<Index>(std::min(count, 0x1p53)) : 0};
  variable.entry.encoding = native_encoding(ElementType::float64);
  variable.entry.type = "float64";
}

void apply_octave_type(hid_t dataset, const std::string& type, Variable& variable) {
  if (type.ends_with("range") && variable.entry.shape.empty()) {
    read_octave_range(dataset, variable);
  } else if (!type.ends_with("matrix") && !type.ends_with("scalar") && type != "bool") {
    set_not_numbers(variable.entry, "Octave " + type);
  }
  if (has_attribute(dataset, "OCTAVE_EMPTY_MATRIX")) variable.entry.shape = {0, 0};
}

}  // namespace

std::string octave_type_of(hid_t group) {
  if (!has_attribute(group, "OCTAVE_NEW_FORMAT") || H5Lexists(group, "type", H5P_DEFAULT) <= 0 ||
      H5Lexists(group, "value", H5P_DEFAULT) <= 0) {
    return {};
  }
  const H5::DataSet name(*Id(H5Dopen2(group, "type", H5P_DEFAULT)));
  const H5::DataType type = name.getDataType();
  std::string text;
  if (type.getClass() == H5T_STRING && type.getSize() < 256 &&
      element_count(shape_of(name.getSpace())) == 1) {
    name.read(text, type);
  }
  return text.substr(0, text.find('\0'));
}

Variable describe_dataset(hid_t dataset, const std::string& octave_type, bool transpose) {
  const Id type = readable_type(*Id(H5Dget_type(dataset)));
  const std::string matlab_class = text_attribute(dataset, "MATLAB_class");
  Variable variable{.column_major = transpose || !matlab_class.empty() || !octave_type.empty()};
  DatasetInfo& entry = variable.entry;
  entry.shape = shape_of(*Id(H5Dget_space(dataset)));
  if (variable.column_major) std::reverse(entry.shape.begin(), entry.shape.end());
  entry.encoding = encoding_of(*type);
  entry.type = describe(*type);
  if (entry.encoding && H5Tget_class(*type) == H5T_ARRAY) {  // As h5py shows it.
    entry.shape.push_back(2);
    entry.encoding = {entry.encoding->scalar, entry.encoding->swapped, entry.encoding->stride / 2};
    entry.type = to_string(*entry.encoding);
  }
  for (const StorageFilter& filter : filters_of(*Id(H5Dget_create_plist(dataset)))) {
    entry.filters.push_back(filter.name);
  }
  entry.is_matlab_array = !matlab_class.empty() || !octave_type.empty();
  entry.is_axis = text_attribute(dataset, "CLASS") == "DIMENSION_SCALE";
  if (!matlab_class.empty()) apply_matlab_class(dataset, matlab_class, entry);
  if (!octave_type.empty()) apply_octave_type(dataset, octave_type, variable);
  return variable;
}

}  // namespace gpuproc::hdf5
