#pragma once

#include <complex>
#include <map>
#include <variant>

#include "core/attributes.hpp"
#include "core/encoding.hpp"
#include "core/sink.hpp"
#include "io/place.hpp"
#include "io/read/packed_values.hpp"

namespace gpuproc {

class FetchQueue;

/// An array that is not in memory, and that its owner hands over in pieces.
struct FetchedArray {
  std::shared_ptr<FetchQueue> queue;
  Index number = 0;  ///< By this, the owner knows it.
  /// For each axis, where its own chunks start and the last ends. Empty if it has none.
  std::vector<Shape> edges;
  bool is_revisited = false;  ///< The job may pass over it more than once.
};

/// An array in memory: the caller's, for an input, or our own, for an output.
struct MemoryArray {
  /// The alternatives are in the order of ElementType.
  using Values = std::variant<std::vector<float>, std::vector<double>,
                              std::vector<std::complex<float>>, std::vector<std::complex<double>>,
                              std::vector<Index>, std::vector<std::uint8_t>>;

  const void* data = nullptr;
  Shape shape;
  Encoding encoding;
  Shape strides;  ///< In bytes; empty if it is dense and row-major.
  Values owned;   ///< What `data` points to in an output, unless that is in `pages`.
  std::shared_ptr<void> pages;
  std::vector<std::string> axes;
  Attributes attributes;
  bool is_axis = false;
  /// `data` is in the memory of the set's device, and keeps the rules of a DeviceBox.
  bool on_device = false;
  std::optional<FetchedArray> fetched;  ///< If set, there is no `data`.
  Packed packed;
};

/// The way to arrays in a device's memory.
class ArrayDevice {
 public:
  ArrayDevice() = default;
  ArrayDevice(const ArrayDevice&) = delete;
  ArrayDevice& operator=(const ArrayDevice&) = delete;
  virtual ~ArrayDevice() = default;

  [[nodiscard]] virtual std::shared_ptr<void> allocate(Index bytes) const = 0;
  /// As memory_source().
  [[nodiscard]] virtual SourcePtr source(ArrayInfo info, std::shared_ptr<const void> data,
                                         Shape strides) const = 0;
  /// Queues a copy within the device, of dense rows to rows that lie `pitch` bytes apart.
  virtual void copy(std::byte* to, Index pitch, const std::byte* from, Extent bytes,
                    Stream& stream) const = 0;
  /// Copies from any memory of the host, and waits for that.
  virtual void upload(std::byte* to, const std::byte* from, Index bytes) const = 0;
};

/// What a file would hold, in memory. Names are paths without the first slash: "detections/snr".
struct ArraySet {
  std::map<std::string, MemoryArray> arrays;
  Attributes attributes;
  std::map<std::string, Attributes> group_attributes;
  /// If set, it gives an output's large arrays their `pages`. Unlike vectors, those are not filled
  /// before the job starts.
  std::function<std::shared_ptr<void>(Index bytes)> allocate;
  /// Set while a job has arrays of this set on its device. An output then keeps its images and maps
  /// there, in `pages`.
  std::shared_ptr<const ArrayDevice> device;
};

[[nodiscard]] inline Place place_in_memory(ArraySet arrays = {}) {
  return {"memory", std::make_shared<ArraySet>(std::move(arrays))};
}

}  // namespace gpuproc
