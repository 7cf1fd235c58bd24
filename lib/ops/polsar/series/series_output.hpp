#pragma once

#include <string>
#include <vector>

#include "io/map/dates.hpp"
#include "kernels/series/images.hpp"
#include "pipeline/computation.hpp"

/// Outputs that have an image for each date, pair or interval.
namespace gpuproc::polsar {

/// What all operations on a series are told of their output.
struct SeriesOutput {
  std::vector<Date> dates;  ///< Empty unless all are known.
  /// For a GeoTIFF: each image is a dataset of its own, such as `phase_20231109`.
  bool as_planes = false;
};

/// Records the `count` dates, and adds their axis. It has coordinates only if they are known.
void add_date_axis(Layout& layout, const SeriesOutput& output, Index count);

/// Adds an image like `model` for each of the `labels`: as one dataset along `axis`, or as planes
/// whose names end in the labels.
void add_images(Layout& layout, const SeriesOutput& output, Dataset model, const std::string& axis,
                const std::vector<std::string>& labels);

/// Where some rows of an output lie in its buffer. Its images are numbered in the order of the
/// layout, whether they are layers or datasets of their own.
class SeriesResults {
 public:
  SeriesResults(const Layout& layout, Range rows);

  /// The image of this number, and any of its type and size that follow it.
  template <class T>
  [[nodiscard]] Images<T> from(Index image, std::byte* output) const {
    const Index offset = blocks_.at(image).offset;
    const Index pitch = image + 1 < length_of(blocks_) ? blocks_[image + 1].offset - offset : 0;
    return {reinterpret_cast<T*>(output + offset + first_row_ * row_bytes_[image]),
            pitch / Index{sizeof(T)}};
  }

  /// These results, for kernels that start at this `row` of the buffer.
  [[nodiscard]] SeriesResults from_row(Index row) const;

  [[nodiscard]] const std::vector<FinishedBlock>& blocks() const { return blocks_; }
  [[nodiscard]] Index bytes() const { return bytes_; }

 private:
  std::vector<FinishedBlock> blocks_;
  std::vector<Index> row_bytes_;  // The bytes in one row of each image.
  Index first_row_ = 0;
  Index bytes_ = 0;
};

}  // namespace gpuproc::polsar
