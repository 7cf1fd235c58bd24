#pragma once

#include <string>

namespace gpuproc {

/// A library loaded on first use, so that the program starts quickly, and starts without it.
/// It stays loaded for the life of the process.
class SharedLibrary {
 public:
  /// Throws DeviceError, with `remedy`, if the loader does not find `soname`, nor is it in
  /// `folder`.
  SharedLibrary(const std::string& soname, const std::string& remedy,
                const std::string& folder = "");

  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  std::string soname_;
  void* handle_;
};

}  // namespace gpuproc
