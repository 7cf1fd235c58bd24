#pragma once

#include <map>
#include <string>

#include "io/container.hpp"
#include "io/map/georeference.hpp"
#include "io/polsarpro/envi_header.hpp"
#include "io/read/validity_mask.hpp"

namespace gpuproc {

/// The plane that is 0 where a pixel is invalid, and 1 elsewhere.
constexpr const char* kPolsarproMask = "mask_valid_pixels";

/// The PolarType of a C2 of these `channels`, such as "HH, HV".
[[nodiscard]] std::string dual_polar_type(const std::string& channels);

/// A PolSARpro directory: raw planes, whose size config.txt gives. They are little-endian floats,
/// unless an ENVI header says otherwise.
class PolsarproDirectory final : public Container {
 public:
  /// Throws InputError.
  PolsarproDirectory(std::filesystem::path directory, ContextPtr context);

  [[nodiscard]] const std::filesystem::path& path() const override { return path_; }
  [[nodiscard]] const std::vector<DatasetInfo>& entries() const override { return entries_; }
  /// A plane, with NaN where the mask says that it is invalid.
  [[nodiscard]] SourcePtr open(const std::string& dataset, ReadOptions options) const override;
  [[nodiscard]] Attributes attributes(const std::string& object) const override;

  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// A value of config.txt, in lower case; empty if it has no such `key`.
  [[nodiscard]] std::string setting(const std::string& key) const;
  /// "full", or "pp1" to "pp3" for two channels; SNAP also writes "dual".
  [[nodiscard]] std::string polar_type() const;
  /// The names of the planes without ".bin", sorted.
  [[nodiscard]] std::vector<std::string> planes() const;
  [[nodiscard]] bool has(const std::string& plane) const;
  /// Opens a plane, without the mask. `type` is what it holds unless its header says otherwise.
  /// Throws InputError if it is missing, or if its size, its header and config.txt disagree.
  [[nodiscard]] SourcePtr open_plane(const std::string& plane, ElementType type) const;
  [[nodiscard]] std::optional<ValidityMask> mask() const;
  /// The georeference in the headers of `planes`. Throws InputError if they lie on different grids.
  [[nodiscard]] std::optional<Georeference> georeference(
      const std::vector<std::string>& planes) const;
  [[nodiscard]] EnviHeader header(const std::string& plane) const;

 private:
  void read_config();

  std::filesystem::path path_;
  ContextPtr context_;
  std::map<std::string, std::string> config_;
  Shape shape_;
  std::vector<DatasetInfo> entries_;
};

}  // namespace gpuproc
