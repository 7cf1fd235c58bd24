#pragma once

#include <filesystem>

#include "io/map/georeference.hpp"

namespace gpuproc {

/// What SNAP's .dim file says about the ENVI images in its .data folder.
struct Dimap {
  struct Band {
    std::string name;
    std::filesystem::path header;
    Attributes attributes;  ///< `units` and `_FillValue`.
  };

  std::vector<Band> bands;  ///< Only the stored bands; SNAP computes virtual ones on demand.
  /// The images' own headers round it, and can give a wrong pixel height.
  std::optional<Georeference> georeference;
  std::string channels;  ///< "VV, VH", if it names two.
};

/// Throws InputError.
[[nodiscard]] Dimap read_dimap(const std::filesystem::path& path);

/// Reads the DIMAP description that SNAP puts in a tag of its GeoTIFFs. Returns nothing for any
/// other file, or if it does not list `band_count` bands. Throws InputError.
[[nodiscard]] std::optional<Dimap> dimap_in_tiff(const std::filesystem::path& path,
                                                 Index band_count);

}  // namespace gpuproc
