#include "io/hdf5/attributes.hpp"

#include "io/hdf5/types.hpp"

namespace gpuproc::hdf5 {
namespace {

template <class Number>
Number read_number(const H5::Attribute& attribute) {
  Number value{};
  attribute.read(output_type(element_type_of<Number>()), &value);
  return value;
}

void write_value(const H5::H5Object& object, const std::string& name, const std::string& text) {
  const H5::StrType type(H5::PredType::C_S1, H5T_VARIABLE);
  type.setCset(H5T_CSET_UTF8);
  object.createAttribute(name, type, H5::DataSpace()).write(type, text);
}

template <class Number>
void write_value(const H5::H5Object& object, const std::string& name, Number number) {
  const H5::DataType type = output_type(element_type_of<Number>());
  object.createAttribute(name, type, H5::DataSpace()).write(type, &number);
}

}  // namespace

Attributes read_attributes(const H5::H5Object& object) {
  Attributes attributes;
  for (int i = 0, count = object.getNumAttrs(); i < count; ++i) {
    const H5::Attribute attribute = object.openAttribute(static_cast<unsigned>(i));
    if (attribute.getSpace().getSimpleExtentNpoints() != 1) continue;
    const H5T_class_t kind = attribute.getTypeClass();
    if (kind == H5T_INTEGER) attributes[attribute.getName()] = read_number<Index>(attribute);
    if (kind == H5T_FLOAT) attributes[attribute.getName()] = read_number<double>(attribute);
    if (kind == H5T_STRING) {
      std::string text;
      attribute.read(attribute.getDataType(), text);
      attributes[attribute.getName()] = text;
    }
  }
  return attributes;
}

void write_attributes(const H5::H5Object& object, const Attributes& attributes) {
  for (const auto& attribute : attributes) {
    std::visit([&](const auto& value) { write_value(object, attribute.first, value); },
               attribute.second);
  }
}

}  // namespace gpuproc::hdf5
