#include <array>
#include <bit>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/samples/sample_file.hpp"

// A .npy file is a short header, whose text is a Python dictionary, and then the array's bytes:
//   {'descr': '<c8', 'fortran_order': False, 'shape': (128, 9000), }
namespace gpuproc {
namespace {

namespace fs = std::filesystem;

/// The value of `key` in the header, without blanks and quotes. Empty if it is missing.
std::string value_of(std::string header, const std::string& key) {
  std::erase_if(header, [](char c) { return c == ' ' || c == '\'' || c == '"'; });
  const std::size_t at = header.find(key + ":");
  if (at == std::string::npos) return "";
  const std::string rest = header.substr(at + key.size() + 1);
  int depth = 0;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i] == '(' || rest[i] == '[') ++depth;
    if (rest[i] == ')' || rest[i] == ']') --depth;
    if (depth == 0 && (rest[i] == ',' || rest[i] == '}')) return rest.substr(0, i);
  }
  return "";
}

/// Parses a NumPy type such as "<c8" or "|u1".
std::optional<Encoding> plain_encoding(const std::string& type) {
  using enum Scalar;
  constexpr std::pair<const char*, Scalar> kScalars[] = {
      {"i1", int8},    {"u1", uint8},   {"i2", int16},   {"u2", uint16},  {"i4", int32},
      {"u4", uint32},  {"i8", int64},   {"u8", uint64},  {"f2", float16}, {"f4", float32},
      {"f8", float64}, {"c8", float32}, {"c16", float64}};
  if (type.find_first_of("<>|=") != 0) return std::nullopt;
  const bool swapped = type.front() == (std::endian::native == std::endian::little ? '>' : '<');
  for (const auto& [name, scalar] : kScalars) {
    if (type.substr(1) != name) continue;
    const Index size = size_of(scalar);
    return type[1] == 'c' ? Encoding{scalar, swapped, 2 * size, 0, size}
                          : Encoding{scalar, swapped, size};
  }
  return std::nullopt;
}

/// NumPy has no complex integers, so they are kept as records: "[(r,<i2),(i,<i2)]".
std::optional<Encoding> record_encoding(std::string type) {
  std::erase_if(type, [](char c) { return c == '[' || c == ']' || c == '(' || c == ')'; });
  const std::vector<std::string> words = split(lower_case(type), ',');
  if (words.size() != 4 || words[1] != words[3]) return std::nullopt;
  const std::optional<Encoding> part = plain_encoding(words[1]);
  if (!part || part->is_complex()) return std::nullopt;
  const Index size = part->stride;
  if (are_complex_parts(words[0], words[2]))
    return {{part->scalar, part->swapped, 2 * size, 0, size}};
  if (are_complex_parts(words[2], words[0]))
    return {{part->scalar, part->swapped, 2 * size, size, 0}};
  return std::nullopt;
}

/// Parses a shape such as "(3,4)" or "(3,)".
std::optional<Shape> parse_shape(const std::string& text) {
  constexpr Index kMostAxes = 32;
  if (!text.starts_with('(') || !text.ends_with(')')) return std::nullopt;
  Shape shape;
  for (std::string word : split(text.substr(1, text.size() - 2), ',')) {
    if (word.empty()) continue;
    if (word.ends_with('L')) word.pop_back();  // Python 2 wrote long integers so.
    shape.push_back(parse_integer(word).value_or(-1));
    if (shape.back() < 0 || length_of(shape) > kMostAxes) return std::nullopt;
  }
  return shape;
}

/// The header's text, and where the values start.
std::pair<std::string, Index> read_header(const PosixFile& file, const fs::path& path) {
  std::array<unsigned char, 12> start{};
  file.read(0, std::min(length_of(start), file.size()), reinterpret_cast<std::byte*>(start.data()));
  const int version = start[6];
  if (std::string(start.begin(), start.begin() + 6) != "\x93NUMPY" || version < 1 || version > 3) {
    throw InputError("{} is not a .npy file of version 1 to 3{}", path.string(),
                     start[0] == 0x93 ? "" : "; if it holds bare samples, pass --raw TYPE");
  }
  const Index text_start = version == 1 ? 10 : 12;
  Index length = 0;
  for (Index i = text_start - 1; i >= 8; --i) length = 256 * length + start[i];
  if (length > kMiB || text_start + length > file.size()) {
    throw InputError("{} is truncated or damaged in its header", path.string());
  }
  std::string text(length, '\0');
  file.read(text_start, length, reinterpret_cast<std::byte*>(text.data()));
  return {text, text_start + length};
}

ContainerPtr open_npy(const Place& place, const ContextPtr& context) {
  const std::string name = place.path;
  const auto file = open_for_samples(place.path, *context);
  const auto [header, offset] = read_header(*file, place.path);
  const std::string type = value_of(header, "descr");
  const std::string order = value_of(header, "fortran_order");
  const std::optional<Shape> shape = parse_shape(value_of(header, "shape"));
  if (type.empty() || !shape || (order != "True" && order != "False")) {
    throw InputError("{} has a damaged header", name);
  }
  if (type.find("|O") != std::string::npos) {
    throw InputError("{} holds pickled Python objects; save an array of numbers", name);
  }
  const auto encoding = type.starts_with('[') ? record_encoding(type) : plain_encoding(type);
  if (!encoding)
    throw InputError("{} has the type {}, which is no real or complex number", name, type);
  const Index bytes = capped_product(element_count(*shape), encoding->stride);
  if (bytes != file->size() - offset) {
    throw InputError(
        "{} has {} bytes of values, but {} of shape {} takes {}; it is truncated, or more than one "
        "array was saved to it",
        name, file->size() - offset, to_string(*encoding), to_string(*shape), bytes);
  }
  SampleLayout layout{*encoding, *shape, {{file, offset, bytes}}, order == "True"};
  if (layout.column_major) std::ranges::reverse(layout.shape);
  return std::make_shared<SampleFile>(place.path, std::move(layout), context);
}

}  // namespace

const Format formats::kNpy{
    .name = "NumPy",
    .recognises =
        [](const Place& place) { return lower_case(place.path.extension().string()) == ".npy"; },
    .for_each_file = [](const fs::path& path, const FileVisitor& visit) { visit(path); },
    .open = open_npy,
    .describe = describe_samples};

}  // namespace gpuproc
