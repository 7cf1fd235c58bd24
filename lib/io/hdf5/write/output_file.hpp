#pragma once

#include "io/hdf5/library.hpp"
#include "io/publish/staged_path.hpp"

namespace gpuproc::hdf5 {

/// The HDF5 file of a staged output, in a format that version 1.10 reads.
///
/// A close that fails, as on a full disk, leaves the library in a state in which later calls
/// crash. So the file is closed only after a flush has succeeded; otherwise it is emptied, to give
/// the space back, and stays open for good.
class OutputFile {
 public:
  enum class Mode { create, extend };

  /// Throws OutputError, as guarded() and flush() do.
  OutputFile(const StagedPath& staged, Mode mode);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Runs calls(file) under the library's lock.
  template <class Calls>
  auto guarded(const Calls& calls) const {
    return hdf5::guarded(Fault::output, context_, [&] { return calls(*file_); });
  }

  /// Must follow the last change: the destructor cannot report a failure.
  void flush() const;

 private:
  std::string context_;
  Held<H5::H5File> file_;
};

}  // namespace gpuproc::hdf5
