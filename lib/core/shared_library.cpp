#include "core/shared_library.hpp"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>

#include <set>

#include "core/error.hpp"
#include "core/host.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

namespace fs = std::filesystem;

void* load(const fs::path& name) { return dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL); }

/// A wheel keeps its libraries under names of their own, beside the program and the module.
fs::path private_path(const std::string& soname) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&load), &self);
  std::error_code unknown;
  const fs::path binary =
      host().is_ours ? fs::read_symlink("/proc/self/exe", unknown) : fs::path(self.dli_fname);
  return binary.parent_path() / "bundled" / ("gpuproc-" + soname);
}

/// Some of pip's libraries need their neighbours, but do not tell the loader where they are. Its
/// error starts with the name that it missed.
void* load_with_neighbours(const fs::path& path, std::set<std::string>& tried) {
  while (true) {
    if (void* handle = load(path)) return handle;
    const std::string missed = split(dlerror(), ':').front();
    if (!tried.insert(missed).second ||
        load_with_neighbours(path.parent_path() / missed, tried) == nullptr)
      return nullptr;
  }
}

void* load_matching(const fs::path& folder, const std::string& pattern) {
  std::set<fs::path, std::greater<>> newest_first;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    if (fnmatch(pattern.c_str(), entry.path().filename().c_str(), 0) == 0)
      newest_first.insert(entry);
  }
  for (const fs::path& path : newest_first) {
    std::set<std::string> tried;
    if (void* handle = load_with_neighbours(path, tried)) return handle;
  }
  return nullptr;
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& soname, const std::string& remedy,
                             const std::string& folder, const std::string& others)
    : soname_(soname),
      private_(has_private(soname)),
      handle_(load(private_ ? private_path(soname) : fs::path(soname))) {
  if (handle_ != nullptr) return;
  const std::string cause = dlerror();
  std::vector<fs::path> folders = host().library_folders;
  if (!folder.empty()) folders.emplace_back(folder);
  for (const fs::path& place : folders) {
    handle_ = load_matching(place, others.empty() ? soname : others);
    if (handle_ != nullptr) return;
  }
  throw DeviceError("cannot load {}; {}", cause, remedy);
}

bool SharedLibrary::has_private(const std::string& soname) {
  std::error_code missing;
  return fs::exists(private_path(soname), missing);
}

fs::path SharedLibrary::folder() const {
  const link_map* loaded = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  return fs::path(loaded->l_name).parent_path();
}

void SharedLibrary::load_beside(const std::string& pattern) const {
  load_matching(folder(), pattern);
}

void* SharedLibrary::symbol(const std::string& name) const {
  void* address = dlsym(handle_, name.c_str());
  if (address == nullptr) throw DeviceError("{} has no function {}", soname_, name);
  return address;
}

}  // namespace gpuproc
