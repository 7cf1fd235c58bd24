#pragma once

#include <complex>
#include <map>
#include <variant>

#include "core/attributes.hpp"
#include "core/encoding.hpp"
#include "core/shape.hpp"
#include "io/place.hpp"

namespace gpuproc {

/// An array in host memory: the caller's, for an input, or our own, for an output.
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
};

/// What a file would hold, in memory. Names are paths without the first slash: "detections/snr".
struct ArraySet {
  std::map<std::string, MemoryArray> arrays;
  Attributes attributes;
  /// An output's values are in `pages`. Unlike vectors, those are not filled before the job starts.
  bool in_pages = false;
};

[[nodiscard]] inline Place place_in_memory(ArraySet arrays = {}) {
  return {"memory", std::make_shared<ArraySet>(std::move(arrays))};
}

}  // namespace gpuproc
