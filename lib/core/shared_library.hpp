#pragma once

#include <filesystem>
#include <string>

namespace gpuproc {

/// A library loaded on first use, so that the program starts quickly, and starts without it.
/// It stays loaded for the life of the process.
class SharedLibrary {
 public:
  /// Takes a wheel's private copy, or else `soname` from the loader, from `folder` or from the
  /// host's folders. In those, a name that matches the pattern `others` will do too. Throws
  /// DeviceError, with `remedy`.
  SharedLibrary(const std::string& soname, const std::string& remedy,
                const std::string& folder = "", const std::string& others = "");

  template <class Function>
  [[nodiscard]] Function* function(const std::string& name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

  /// Whether the constructor would take a private copy.
  [[nodiscard]] static bool has_private(const std::string& soname);
  /// It came with a wheel, so nothing else in the process uses it.
  [[nodiscard]] bool is_private() const { return private_; }
  [[nodiscard]] std::filesystem::path folder() const;
  /// Loads a library that this one opens by name, if the name of one beside it matches `pattern`.
  void load_beside(const std::string& pattern) const;

 private:
  [[nodiscard]] void* symbol(const std::string& name) const;

  std::string soname_;
  bool private_;
  void* handle_;
};

}  // namespace gpuproc
