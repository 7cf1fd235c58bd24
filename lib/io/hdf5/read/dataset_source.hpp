#pragma once

#include "io/hdf5/library.hpp"
#include "io/hdf5/read/kept_file.hpp"
#include "io/read/chunked_source.hpp"

/// Sources over each of HDF5's kinds of storage. Make them under the library's lock.
namespace gpuproc::hdf5 {

/// An open dataset with the shape and encoding that the file gives it.
struct OpenDataset {
  /// Throws InputError if it does not hold numbers that we can read.
  OpenDataset(Id dataset, const std::string& name, ContextPtr shared);

  /// Has the library convert the real and imaginary parts to `component` as it reads them.
  void convert_to(hid_t component);
  /// True if `type` is not the stored one, so that only the library can read the values.
  [[nodiscard]] bool is_converted() const;

  /// The size of the values as they are stored, before any filter.
  [[nodiscard]] Index bytes() const;
  /// One element of `type`.
  [[nodiscard]] std::vector<std::byte> fill_value() const;
  /// What was never written reads as NaN, since neither its writer nor the user gave it a value.
  [[nodiscard]] bool holes_are_missing() const;
  /// Through the library, into the corner of an array of `out_shape`. It reads `type`, which
  /// is the file's own wherever possible: the library's conversions are slow, and between compounds
  /// with different names they succeed without copying anything.
  void read(const Box& box, const Shape& out_shape, std::byte* out) const;
  /// Throws InputError with `cause`, unless the real cause is that the file was changed.
  [[noreturn]] void fail(const std::string& cause) const;

  /// Once its source is made, `file` may close it between reads.
  void leave_to(std::shared_ptr<KeptFile> file, const std::string& path);
  /// The identifier with which to read values, under the library's lock.
  [[nodiscard]] hid_t id_for_reading() const { return keeper ? keeper->dataset(kept_path) : *id; }

  Id id;  ///< Valid until leave_to().
  Id stored_type;
  Id type;
  Id storage;
  ArrayInfo info;
  ContextPtr context;
  Index stored_size = 0;  ///< The bytes that one element takes in the file.
  bool column_major = false;
  std::size_t advancing_axis = 0;  ///< As in ReadOptions.
  int depth = 0;                   ///< The number of virtual datasets above it.
  std::shared_ptr<KeptFile> keeper;
  std::string kept_path;
};

using DatasetPtr = std::shared_ptr<const OpenDataset>;

/// Checks that the values are there, and reads them by the fastest way that the storage allows.
[[nodiscard]] StoredArray make_source(const DatasetPtr& dataset);

[[nodiscard]] SourcePtr library_source(const DatasetPtr& dataset);
[[nodiscard]] StoredArray open_chunked(const DatasetPtr& dataset);
[[nodiscard]] StoredArray open_virtual(const DatasetPtr& dataset);

}  // namespace gpuproc::hdf5
