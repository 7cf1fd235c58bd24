#pragma once

#include "core/error.hpp"
#include "io/input.hpp"
#include "plot/figure.hpp"

namespace gpuproc::plot {

/// The output that is drawn, with what the user asked for. Names have no leading slash.
class Subject {
 public:
  Subject(const Container& file, const Hints& hints, const PlotOptions& options, ThreadPool& pool)
      : file_(file), hints_(hints), options_(options), pool_(pool) {}

  [[nodiscard]] const PlotOptions& options() const { return options_; }
  [[nodiscard]] const Container& file() const { return file_; }
  [[nodiscard]] const Hints& hints() const { return hints_; }
  [[nodiscard]] ThreadPool& pool() const { return pool_; }
  /// The error "FILE `problem`", with a list of what the file holds.
  [[nodiscard]] InputError error(const std::string& problem) const;

  /// Null unless it is there, and holds numbers.
  [[nodiscard]] const DatasetInfo* find(const std::string& name) const;
  /// Throws InputError if it is missing, empty, or not of the given rank or shape.
  [[nodiscard]] SourcePtr open(const std::string& name) const;
  [[nodiscard]] SourcePtr open(const std::string& name, std::size_t rank) const;
  [[nodiscard]] SourcePtr open_like(const std::string& name, const Source& model) const;
  /// The name of the dataset that `text` means, in any letter case.
  [[nodiscard]] std::string resolve(const std::string& text) const;

  /// The ruler of a dimension of `count` cells, in the units of the axis `name` if there is one.
  /// An image's rows and columns keep their order; other cells are sorted by their coordinates.
  [[nodiscard]] Ruler ruler(const std::string& name, Index count) const;

  /// A frame with the user's title, or else `title`, over the input's name and `remark`.
  [[nodiscard]] Frame frame(const std::string& title, const std::string& remark, Ruler x,
                            Ruler y) const;
  /// As frame(), for a scene or a matrix: row 0 is on top, and pixels are square where the shape
  /// allows.
  [[nodiscard]] Frame image_frame(const std::string& title, const std::string& remark,
                                  Extent size) const;

 private:
  [[nodiscard]] std::string axis_title(std::string name, const std::string& units) const;

  const Container& file_;
  const Hints& hints_;
  const PlotOptions& options_;
  ThreadPool& pool_;
};

/// The most cells that leave each at least two pixels each way, so that a lone peak can be seen.
[[nodiscard]] inline Extent cells_for(const Frame& frame) {
  return {frame.pixels.rows / 2, frame.pixels.columns / 2};
}

/// `ends`, widened if they are too close to draw a ruler between.
[[nodiscard]] Interval opened_up(Interval ends);

}  // namespace gpuproc::plot
