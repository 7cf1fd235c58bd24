#pragma once

#include <map>
#include <string>

#include "core/sink.hpp"
#include "io/inputs.hpp"
#include "io/staged_path.hpp"

namespace gpuproc {

/// IN as a PolSARpro directory: headerless little-endian planes, whose size config.txt gives.
class PolsarproDirectory {
 public:
  [[nodiscard]] static bool recognises(const std::filesystem::path& path);

  /// Throws InputError. `inputs` must outlive this.
  explicit PolsarproDirectory(Inputs& inputs);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// "full", or "pp1" to "pp3" for two channels.
  [[nodiscard]] std::string polar_type() const;
  /// Their names without ".bin", sorted.
  [[nodiscard]] std::vector<std::string> planes() const;
  [[nodiscard]] bool has(const std::string& plane) const;
  /// Throws InputError if it is missing, or has not the size of `shape` values of `type`.
  [[nodiscard]] SourcePtr open(const std::string& plane, ElementType type) const;
  /// The one-line fields of a plane's ENVI header, as text; none if it has no header.
  [[nodiscard]] Attributes header(const std::string& plane) const;

 private:
  Inputs& inputs_;
  std::map<std::string, std::string> config_;
  Shape shape_;
};

/// Fills the staged directory with a plane and an ENVI header for each dataset, all of which are
/// float32 images. The layout's attributes "matrix" and "channels" decide what config.txt says.
[[nodiscard]] std::unique_ptr<Sink> create_polsarpro(const StagedPath& staged,
                                                     const Layout& layout);

}  // namespace gpuproc
