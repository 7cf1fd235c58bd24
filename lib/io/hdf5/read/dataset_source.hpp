#pragma once

#include "io/hdf5/library.hpp"
#include "io/read/chunked_source.hpp"

/// Sources over each of HDF5's kinds of storage. Make them under the library's lock.
namespace gpuproc::hdf5 {

/// An open dataset with the shape and encoding that the file gives it.
struct OpenDataset {
  /// Throws InputError if it does not hold numbers that we can read.
  OpenDataset(Id dataset, const std::string& name, ContextPtr shared);

  [[nodiscard]] Index bytes() const;
  /// One element, as the file stores them.
  [[nodiscard]] std::vector<std::byte> fill_value() const;
  /// Through the library, into the corner of an array of `out_shape`. It reads the file's own
  /// type: the library's conversions are slow, and between compounds with different names they
  /// succeed without copying anything.
  void read(const Box& box, const Shape& out_shape, std::byte* out) const;
  /// Throws InputError with `cause`, unless the real cause is that the file was changed.
  [[noreturn]] void fail(const std::string& cause) const;

  Id id;
  Id type;
  Id storage;
  ArrayInfo info;
  ContextPtr context;
  bool column_major = false;
  int depth = 0;  ///< The number of virtual datasets above it.
};

using DatasetPtr = std::shared_ptr<const OpenDataset>;

/// Checks that the values are there, and reads them by the fastest way that the storage allows.
[[nodiscard]] StoredArray make_source(const DatasetPtr& dataset);

[[nodiscard]] SourcePtr library_source(const DatasetPtr& dataset);
[[nodiscard]] StoredArray open_chunked(const DatasetPtr& dataset);
[[nodiscard]] StoredArray open_virtual(const DatasetPtr& dataset);

}  // namespace gpuproc::hdf5
