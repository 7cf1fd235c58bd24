#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "io/container.hpp"
#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// An input file and its open datasets. The library takes over half a MiB for each open file, so of
/// a job's files only the few that were used last stay open, and the others are opened again when
/// they are needed. Use it under the library's lock; the identifiers hold until that is released.
class KeptFile {
 public:
  /// Throws InputError.
  KeptFile(std::filesystem::path path, ContextPtr context);
  KeptFile(const KeptFile&) = delete;
  KeptFile& operator=(const KeptFile&) = delete;
  ~KeptFile();

  [[nodiscard]] hid_t id();
  [[nodiscard]] hid_t dataset(const std::string& path);

 private:
  void note_use();

  std::filesystem::path path_;
  ContextPtr context_;
  std::optional<Id> file_;
  std::map<std::string, Id> datasets_;
};

}  // namespace gpuproc::hdf5
