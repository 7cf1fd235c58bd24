#include "core/shared_library.hpp"

#include <dlfcn.h>

#include "core/error.hpp"

namespace gpuproc {

SharedLibrary::SharedLibrary(const std::string& soname, const std::string& remedy,
                             const std::string& folder)
    : soname_(soname), handle_(dlopen(soname.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr && !folder.empty()) {
    handle_ = dlopen((folder + "/" + soname).c_str(), RTLD_LAZY | RTLD_LOCAL);
  }
  if (handle_ == nullptr) throw DeviceError("cannot load {}; {}", dlerror(), remedy);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw DeviceError("{} has no function {}", soname_, name);
  return address;
}

}  // namespace gpuproc
