#include "io/polsarpro/envi_header.hpp"

#include <bit>
#include <charconv>
#include <map>

#include "core/text.hpp"
#include "io/text_file.hpp"

namespace gpuproc {
namespace {

namespace fs = std::filesystem;

std::string key_of(const std::string& name) { return join(split(lower_case(name), ' '), "_"); }

fs::path header_of(const fs::path& image) {
  for (const fs::path& stem : {image, fs::path(image).replace_extension()}) {
    for (const char* extension : {".hdr", ".HDR"}) {
      std::error_code missing;
      if (fs::is_regular_file(stem.string() + extension, missing)) return stem.string() + extension;
    }
  }
  return {};
}

}  // namespace

EnviHeader::EnviHeader(const fs::path& image) : path_(header_of(image)) {
  if (!path_.empty()) read_fields();
}

void EnviHeader::read_fields() {
  const std::string text = trimmed(read_text_file(path_, 16 * kMiB, Fault::input));
  if (!upper_case(text).starts_with("ENVI")) {
    throw InputError("{} is no ENVI header: its first line must be ENVI", path_.string());
  }
  const std::vector<std::string> lines = lines_of(text);
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const std::size_t equals = line->find('=');
    if (equals == std::string::npos || trimmed(*line).starts_with(';')) continue;
    const std::string key = key_of(trimmed(line->substr(0, equals)));
    std::string value = line->substr(equals + 1);
    // A value in braces may take several lines, which may look like fields.
    for (bool open = value.find('{') != std::string::npos;
         open && line->find('}') == std::string::npos; value += " " + *line) {
      if (++line == lines.end()) throw InputError("{}: {} has no closing }}", path_.string(), key);
    }
    const Attribute given = trimmed(value);
    if (fields_.contains(key) && fields_[key] != given) contradicted_[key] = fields_[key];
    fields_[key] = given;
  }
}

void EnviHeader::refuse(const std::string& name, const std::string& rule) const {
  throw InputError("{}: '{}' is {}, but {}", path_.string(), name,
                   text_in(fields_, key_of(name)).value_or(""), rule);
}

std::optional<std::string> EnviHeader::field(const std::string& name) const {
  if (const auto earlier = text_in(contradicted_, key_of(name))) refuse(name, "also " + *earlier);
  const std::optional<std::string> text = text_in(fields_, key_of(name));
  if (!text) return std::nullopt;
  const std::string value = trimmed(text->substr(0, text->find(';')));
  const bool is_list = value.starts_with('{') && value.ends_with('}');
  return is_list ? trimmed(value.substr(1, value.size() - 2)) : value;
}

Index EnviHeader::count(const std::string& name, Index otherwise) const {
  const std::optional<std::string> text = field(name);
  const Index value = text ? parse_integer(*text).value_or(-1) : otherwise;
  if (value < 0) refuse(name, "must be a whole number");
  return value;
}

std::optional<double> EnviHeader::number(const std::string& name) const {
  const std::optional<std::string> text = field(name);
  if (!text) return std::nullopt;
  double value = 0;  // It may be NaN or infinite.
  const char* const end = text->data() + text->size();
  const auto [last, error] =
      std::from_chars(text->data() + (text->starts_with('+') ? 1 : 0), end, value);
  if (error != std::errc() || last != end) refuse(name, "must be one number");
  return value;
}

Shape EnviHeader::shape(const Shape& otherwise) const {
  if (count("bands", 1) != 1) refuse("bands", "a plane is one band");
  if (count("file compression", 0) != 0) refuse("file compression", "a plane is not compressed");
  for (const char* name : {"major frame offsets", "minor frame offsets"}) {
    if (field(name).value_or("").find_first_not_of("0, ") != std::string::npos) {
      refuse(name, "a plane has nothing between its rows");
    }
  }
  return {count("lines", otherwise[0]), count("samples", otherwise[1])};
}

Encoding EnviHeader::encoding(Encoding otherwise) const {
  if (field("data type")) {
    using enum Scalar;
    const std::map<Index, Scalar> scalars{{1, uint8},   {2, int16},   {3, int32},   {4, float32},
                                          {5, float64}, {6, float32}, {9, float64}, {12, uint16},
                                          {13, uint32}, {14, int64},  {15, uint64}};
    const Index code = count("data type", 0);
    if (!scalars.contains(code)) refuse("data type", "ENVI has no such type of number");
    const Scalar scalar = scalars.at(code);
    otherwise = code == 6 || code == 9 ? native_encoding(floating_type(true, code == 6))
                                       : Encoding{.scalar = scalar, .stride = size_of(scalar)};
  }
  const Index order = count("byte order", 0);
  if (order > 1) refuse("byte order", "must be 0 or 1");
  otherwise.swapped =
      size_of(otherwise.scalar) > 1 && (order == 1) != (std::endian::native == std::endian::big);
  return otherwise;
}

Packed EnviHeader::packing(const Encoding& encoding) const {
  Packed packed{.scale = number("data gain values").value_or(1),
                .offset = number("data offset values").value_or(0)};
  if (const std::optional<double> marker = number("data ignore value")) {
    // The text of a float32 often has too few digits to give it exactly.
    packed.add_missing(encoding.scalar == Scalar::float32 ? static_cast<float>(*marker) : *marker,
                       encoding);
  }
  return packed;
}

}  // namespace gpuproc
