#pragma once

#include <filesystem>
#include <optional>

#include "core/attributes.hpp"
#include "io/read/packed_values.hpp"

namespace gpuproc {

/// The text file that describes a raw image, with the meaning that GDAL gives it.
class EnviHeader {
 public:
  /// Reads the header of `image`: NAME.bin.hdr, or else NAME.hdr. If there is none, it has no
  /// fields. Like every member, this throws InputError for what it cannot read faithfully.
  explicit EnviHeader(const std::filesystem::path& image);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// The fields as text, under names in lower case with _ for a space: "byte_order".
  [[nodiscard]] const Attributes& fields() const { return fields_; }

  /// Each gives `otherwise` as far as the header is silent. The image must be one plain band.
  [[nodiscard]] Shape shape(const Shape& otherwise) const;
  [[nodiscard]] Encoding encoding(Encoding otherwise) const;
  /// The bytes before the first value.
  [[nodiscard]] Index offset() const { return count("header offset", 0); }
  [[nodiscard]] Packed packing(const Encoding& encoding) const;

 private:
  void read_fields();
  /// A field's text without its braces; nothing if it is not there.
  [[nodiscard]] std::optional<std::string> field(const std::string& name) const;
  [[nodiscard]] Index count(const std::string& name, Index otherwise) const;
  [[nodiscard]] std::optional<double> number(const std::string& name) const;
  [[noreturn]] void refuse(const std::string& name, const std::string& rule) const;

  std::filesystem::path path_;
  Attributes fields_;
  Attributes contradicted_;  // The earlier value of each field that is there twice, and differs.
};

}  // namespace gpuproc
