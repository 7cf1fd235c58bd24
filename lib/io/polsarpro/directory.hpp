#pragma once

#include <map>
#include <string>

#include "io/container.hpp"

namespace gpuproc {

/// A PolSARpro directory: headerless little-endian planes, whose size config.txt gives.
class PolsarproDirectory final : public Container {
 public:
  /// Throws InputError.
  PolsarproDirectory(std::filesystem::path directory, ContextPtr context);

  [[nodiscard]] const std::filesystem::path& path() const override { return path_; }
  [[nodiscard]] const std::vector<DatasetInfo>& entries() const override { return entries_; }
  [[nodiscard]] SourcePtr open(const std::string& dataset, ReadOptions options) const override;
  [[nodiscard]] Attributes attributes(const std::string& /*object*/) const override { return {}; }

  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// "full", or "pp1" to "pp3" for two channels.
  [[nodiscard]] std::string polar_type() const;
  /// Their names without ".bin", sorted.
  [[nodiscard]] std::vector<std::string> planes() const;
  [[nodiscard]] bool has(const std::string& plane) const;
  /// Throws InputError if it is missing, or has not the size of `shape` values of `type`.
  [[nodiscard]] SourcePtr open_plane(const std::string& plane, ElementType type) const;
  /// The one-line fields of a plane's ENVI header, as text; none if it has no header.
  [[nodiscard]] Attributes header(const std::string& plane) const;

 private:
  std::filesystem::path path_;
  ContextPtr context_;
  std::map<std::string, std::string> config_;
  Shape shape_;
  std::vector<DatasetInfo> entries_;
};

}  // namespace gpuproc
