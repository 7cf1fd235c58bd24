#include "kernels/compiled/code_cache.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/text.hpp"

namespace gpuproc::compiled {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): nothing sets any variable.
std::filesystem::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return std::filesystem::path(cache) / "gpuproc";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? std::filesystem::path(home) / ".cache/gpuproc" : "";
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

// A file starts with its code's hash, so one that is half written or damaged is only a miss.
std::string cached_code(const std::string& name, const std::function<std::string()>& make) {
  const std::filesystem::path folder = cache_folder();
  if (folder.empty()) return make();
  std::ifstream file(folder / name, std::ios::binary);
  std::string hash;
  std::getline(file, hash);
  std::string code{std::istreambuf_iterator<char>(file), {}};
  if (!code.empty() && hash == stable_hash(code)) return code;
  code = make();
  std::error_code unwritable;
  std::filesystem::create_directories(folder, unwritable);
  std::ofstream(folder / name, std::ios::binary) << stable_hash(code) << '\n' << code;
  return code;
}

}  // namespace gpuproc::compiled
