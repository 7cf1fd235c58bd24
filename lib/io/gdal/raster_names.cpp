#include "io/gdal/raster_names.hpp"

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <string>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/container.hpp"

namespace gpuproc {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

std::string extension_of(const fs::path& path) { return lower_case(path.extension().string()); }

std::string first_bytes(const fs::path& path) {
  std::string bytes(4, '\0');
  if (is_file(path)) std::ifstream(path, std::ios::binary).read(bytes.data(), 4);
  return bytes;
}

/// The files of a folder by their stems, without those that only describe an image.
using Namesakes = std::multimap<fs::path, fs::path>;

Namesakes namesakes_in(const fs::path& folder) {
  const std::set<std::string> describing{".hdr", ".xml", ".vrt", ".ovr", ".msk", ".sta", ".enp",
                                         ".png", ".jpg", ".bmp", ".txt", ".tif", ".tiff"};
  Namesakes files;
  std::error_code missing;
  for (const fs::path& file : fs::directory_iterator(folder.empty() ? "." : folder, missing)) {
    if (!describing.contains(extension_of(file))) files.emplace(file.stem(), file.filename());
  }
  return files;
}

/// Empty unless the image has the header's name, or an extension that ENVI images usually have.
fs::path usual_image_of(const fs::path& header) {
  for (const char* extension : {"", ".img", ".bin", ".dat", ".bsq", ".bil", ".bip", ".slc"}) {
    fs::path image = fs::path(header).replace_extension().string() + extension;
    if (is_file(image)) return image;
  }
  return {};
}

/// An image may have any extension. It is larger than the notes and previews that share its name.
fs::path largest_namesake(const fs::path& header, const Namesakes& files) {
  fs::path largest;
  std::uintmax_t most = 0;
  for (auto [named, end] = files.equal_range(header.stem()); named != end; ++named) {
    const fs::path file = header.parent_path() / named->second;
    std::error_code no_file;
    const std::uintmax_t bytes = fs::file_size(file, no_file);
    if (no_file || bytes <= most || is_hdf5(file)) continue;
    largest = file;
    most = bytes;
  }
  return largest;
}

bool is_envi_image(const fs::path& path) {
  const auto is_header = [](const fs::path& file) {
    return extension_of(file) == ".hdr" && upper_case(first_bytes(file)) == "ENVI";
  };
  return is_file(path) && extension_of(path) != ".hdr" &&
         std::ranges::any_of(sidecars_of(path), is_header) && !is_hdf5(path);
}

std::vector<fs::path> images_in_folder(const fs::path& folder) {
  const Namesakes files = namesakes_in(folder);
  std::set<fs::path> images;
  std::error_code missing;
  for (const fs::path& file : fs::directory_iterator(folder, missing)) {
    const std::string extension = extension_of(file);
    if (file.filename().string().starts_with('.')) continue;
    if (extension == ".tif" || extension == ".tiff") images.insert(file);
    if (extension != ".hdr") continue;
    fs::path image = usual_image_of(file);
    if (image.empty()) image = largest_namesake(file, files);
    if (is_envi_image(image)) images.insert(image);
  }
  return {images.begin(), images.end()};
}

}  // namespace

bool is_tiff(const fs::path& path) {
  using namespace std::string_literals;
  const std::string first = first_bytes(path);
  return first == "II*\0"s || first == "MM\0*"s || first == "II+\0"s || first == "MM\0+"s;
}

bool is_vrt(const fs::path& path) { return extension_of(path) == ".vrt" && is_file(path); }

bool is_image(const fs::path& path) { return is_tiff(path) || is_vrt(path) || is_envi_image(path); }

std::vector<fs::path> sidecars_of(const fs::path& raster) {
  const std::string whole = raster;
  const std::string stem = fs::path(raster).replace_extension();
  std::vector<std::pair<std::string, std::string>> names{
      {whole, ".hdr"}, {stem, ".hdr"}, {stem, ".wld"}, {whole, ".aux.xml"}, {whole, ".msk"}};
  // The world file of .tif is .tfw or .tifw.
  if (const std::string own = extension_of(raster); own.size() > 2) {
    names.emplace_back(stem, std::string{'.', own[1], own.back(), 'w'});
    names.emplace_back(stem, own + "w");
  }
  std::vector<fs::path> found;
  for (const auto& [start, extension] : names) {
    for (const std::string& name : {start + extension, start + upper_case(extension)}) {
      if (is_file(name)) found.emplace_back(name);
    }
  }
  return found;
}

void require_plain_sidecar(const fs::path& sidecar) {
  const std::string extension = extension_of(sidecar);
  if ((extension != ".msk" && extension != ".ovr") || !is_file(sidecar) || is_tiff(sidecar)) return;
  throw InputError("{} belongs to an image, but is no TIFF file, so it cannot be read",
                   sidecar.string());
}

fs::path image_of(const fs::path& path) {
  if (extension_of(path) != ".hdr") return path;
  fs::path image = usual_image_of(path);
  if (image.empty()) image = largest_namesake(path, namesakes_in(path.parent_path()));
  return image.empty() ? path : image;
}

fs::path dimap_of(const fs::path& path) {
  fs::path named = path.has_filename() ? path : path.parent_path();
  std::error_code missing;
  if (extension_of(named) == ".data" && fs::is_directory(named, missing))
    named.replace_extension(".dim");
  return extension_of(named) == ".dim" && is_file(named) ? named : fs::path();
}

std::vector<fs::path> images_in(const fs::path& path) {
  std::error_code missing;
  if (fs::is_directory(path, missing)) return images_in_folder(path);
  if (fs::exists(path, missing)) return {image_of(path)};
  std::vector<fs::path> images;
  const std::vector<std::string> pieces = split(path.string(), ',');
  for (auto first = pieces.begin(); first != pieces.end();) {
    // A name may hold commas itself.
    auto end = first + 1;
    while (end != pieces.end() && !is_file(join({first, end}, ","))) ++end;
    if (!is_file(join({first, end}, ","))) end = first + 1;
    images.push_back(image_of(join({first, end}, ",")));
    first = end;
  }
  return images;
}

}  // namespace gpuproc
