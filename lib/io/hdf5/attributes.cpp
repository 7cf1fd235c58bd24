#include "io/hdf5/attributes.hpp"

#include <array>
#include <cmath>

#include "core/json.hpp"
#include "core/text.hpp"
#include "io/hdf5/heap_text.hpp"
#include "io/hdf5/types.hpp"
#include "io/map/cf_mapping.hpp"

namespace gpuproc::hdf5 {
namespace {

template <class Number>
Number read_number(const H5::Attribute& attribute) {
  Number value{};
  attribute.read(output_type(element_type_of<Number>()), &value);
  return value;
}

constexpr Index kLongestList = 4096;

/// read(type, buffer) fills the buffer with all `count` texts.
std::vector<std::string> read_list_of_texts(const H5::DataType& type, Index count,
                                            const auto& read) {
  std::vector<std::string> texts;
  const auto size = static_cast<Index>(type.getSize());
  if (type.getClass() != H5T_STRING || count > kLongestList || size > kLongestList) return texts;
  if (type.isVariableStr()) {
    std::vector<char*> pointers(count);
    read(type, static_cast<void*>(pointers.data()));
    for (char* text : pointers) {
      texts.emplace_back(text != nullptr ? text : "");
      H5free_memory(text);
    }
    return texts;
  }
  std::string all(count * size, '\0');
  read(type, all.data());
  for (Index i = 0; i < count; ++i) {
    const std::string padded = all.substr(i * size, size);
    texts.push_back(padded.substr(0, padded.find('\0')));
  }
  return texts;
}

/// The few lists that matter become one text: CF's parallels, and rioxarray's names of bands.
std::optional<Attribute> read_list(const H5::Attribute& attribute, const std::string& name,
                                   Index count) {
  if (count == 2 && is_list_of_numbers(name)) {
    std::array<double, 2> numbers{};
    attribute.read(H5::PredType::NATIVE_DOUBLE, numbers.data());
    return fmt::format("{} {}", numbers[0], numbers[1]);
  }
  if (name != "long_name") return std::nullopt;
  const auto read = [&](const H5::DataType& type, void* out) { attribute.read(type, out); };
  return join(read_list_of_texts(attribute.getDataType(), count, read), "\n");
}

std::optional<Attribute> read_value(hid_t object, const char* name) {
  try {
    const H5::Attribute attribute(*Id(H5Aopen(object, name, H5P_DEFAULT)));
    const Index count = element_count(shape_of(attribute.getSpace()));
    if (count != 1) return read_list(attribute, name, count);
    const H5T_class_t kind = attribute.getTypeClass();
    if (kind == H5T_STRING) {
      const std::string text = read_text(attribute);
      return text.substr(0, text.find('\0'));
    }
    if (kind == H5T_ENUM) return read_number<Index>(attribute);  // h5py's bool is an enum.
    if (kind != H5T_INTEGER && kind != H5T_FLOAT) return std::nullopt;
    const auto number = read_number<double>(attribute);
    // The library would clamp a large unsigned integer.
    if (kind == H5T_INTEGER && number < 0x1p63) return read_number<Index>(attribute);
    return number;
  } catch (const H5::Exception& exception) {
    static_cast<void>(last_cause(exception));  // One of a newer type must not hide the others.
    return std::nullopt;
  }
}

/// A file name may be any bytes, but readers fail on text that is not the UTF-8 it claims to be.
/// Such bytes become U+FFFD, as in the JSON reports.
std::string as_utf8(const std::string& text) {
  return std::get<std::string>(Json::parse(Json(text).text()).value());
}

void write_value(const H5::H5Object& object, const std::string& name, const std::string& text) {
  if (is_list_of_numbers(name)) {
    std::vector<double> numbers;
    for (const std::string& word : split(text, ' '))
      numbers.push_back(parse_real(word).value_or(NAN));
    object.createAttribute(name, H5::PredType::IEEE_F64LE, make_space({length_of(numbers)}))
        .write(H5::PredType::NATIVE_DOUBLE, numbers.data());
    return;
  }
  const H5::StrType type(H5::PredType::C_S1, H5T_VARIABLE);
  type.setCset(H5T_CSET_UTF8);
  object.createAttribute(name, type, H5::DataSpace()).write(type, as_utf8(text));
}

template <class Number>
void write_value(const H5::H5Object& object, const std::string& name, Number number) {
  const H5::DataType type = output_type(element_type_of<Number>());
  object.createAttribute(name, type, H5::DataSpace()).write(type, &number);
}

}  // namespace

Attributes read_attributes(hid_t object) {
  const auto collect = [](hid_t /*object*/, const char* name, const H5A_info_t* /*info*/,
                          void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  std::vector<std::string> names;
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names));
  Attributes attributes;
  for (const std::string& name : names) {
    if (auto value = read_value(object, name.c_str())) attributes.emplace(name, std::move(*value));
  }
  return attributes;
}

std::vector<std::string> read_texts(hid_t dataset) {
  const H5::DataSet texts(dataset);
  const auto read = [&](const H5::DataType& type, void* out) { texts.read(out, type); };
  return read_list_of_texts(texts.getDataType(), element_count(shape_of(texts.getSpace())), read);
}

bool has_attribute(hid_t object, const char* name) { return H5Aexists(object, name) > 0; }

std::string text_attribute(hid_t object, const char* name) {
  const auto value = has_attribute(object, name) ? read_value(object, name) : std::nullopt;
  const std::string* text = value ? std::get_if<std::string>(&*value) : nullptr;
  return text != nullptr ? *text : "";
}

void write_attributes(const H5::H5Object& object, const Attributes& attributes) {
  for (const auto& attribute : attributes) {
    std::visit([&](const auto& value) { write_value(object, attribute.first, value); },
               attribute.second);
  }
}

}  // namespace gpuproc::hdf5
