#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "core/error.hpp"
#include "core/index.hpp"

namespace gpuproc {

/// An open file, for positioned reads and writes from any thread without HDF5's lock.
class PosixFile {
 public:
  /// Failures are Errors of kind `fault` that name the file as `label`.
  PosixFile(const std::filesystem::path& path, int flags, Fault fault, std::string label);
  /// Duplicates `descriptor`, and so shares any lock on it.
  PosixFile(int descriptor, Fault fault, std::string label);
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile();

  /// All of the bytes, or an error.
  void read(Index offset, Index bytes, std::byte* out) const;
  void write(Index offset, Index bytes, const std::byte* data) const;
  /// Claims disk space now, so that a full disk shows before the work, and writing is faster.
  void reserve(Index offset, Index bytes) const;
  /// Sends written bytes on their way to the disk, so that sync() has less to wait for.
  void start_sync(Index offset, Index bytes) const;
  void sync() const;
  /// Network file systems report a failed write only here.
  void close();

  [[nodiscard]] Index size() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  [[noreturn]] void fail(const char* action) const;

  Fault fault_;
  std::string label_;
  int descriptor_;
};

}  // namespace gpuproc
