#pragma once

#include "core/source.hpp"

namespace gpuproc {

/// Where the "[0,:,2:5]" at the end of a location begins; npos if it has none.
[[nodiscard]] std::size_t slice_start(const std::string& location);

/// A part of an array, as NumPy takes it: an index drops its axis, A:B keeps it, negative numbers
/// count from the end, and axes that are not named stay whole.
class Slice {
 public:
  /// Throws UsageError, which names `flag`, if `text` is no slice of the array `name` or selects
  /// nothing.
  Slice(const std::string& text, const std::string& name, const Shape& shape,
        const std::string& flag);

  [[nodiscard]] SourcePtr of(SourcePtr array) const;
  /// One spelling for all ways to write it.
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] const std::vector<std::size_t>& kept_axes() const { return kept_axes_; }

 private:
  Box box_;
  std::vector<std::size_t> kept_axes_;
  std::string text_;
};

}  // namespace gpuproc
