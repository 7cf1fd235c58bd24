#pragma once

#include <cstddef>

#include "core/index.hpp"

namespace gpuproc {

/// An array's place in a buffer. The same field serves the host's and the device's copy.
template <class T>
struct Field {
  Index offset = 0;

  [[nodiscard]] T* in(std::byte* buffer) const { return reinterpret_cast<T*>(buffer + offset); }
  [[nodiscard]] const T* in(const std::byte* buffer) const {
    return reinterpret_cast<const T*>(buffer + offset);
  }
};

/// Lays arrays out one after another in one buffer, each aligned for any vector load.
class Packing {
 public:
  template <class T>
  Field<T> add(Index count) {
    const Index offset = round_up(bytes_, kAlignment);
    bytes_ = std::min(kHuge, offset + capped_product(count, sizeof(T)));
    return {offset};
  }

  [[nodiscard]] Index bytes() const { return bytes_; }

 private:
  static constexpr Index kAlignment = 128;
  Index bytes_ = 0;
};

}  // namespace gpuproc
