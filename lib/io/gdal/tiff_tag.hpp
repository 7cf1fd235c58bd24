#pragma once

#include <filesystem>
#include <string>

namespace gpuproc {

/// The text in a private tag of a TIFF file's first image, which GDAL does not show. Empty if there
/// is no such tag, or the file is no TIFF. Throws InputError.
[[nodiscard]] std::string tiff_text_tag(const std::filesystem::path& path, int tag);

/// Makes the one extra sample of each image in a TIFF that we have just written a plain band.
void clear_alpha_tags(const std::filesystem::path& path);

}  // namespace gpuproc
