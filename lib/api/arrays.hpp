#pragma once

#include <map>
#include <string>

#include "api/gpuproc.hpp"
#include "core/sink.hpp"

/// Between the caller's arrays and the pipeline's sources and sinks.
namespace gpuproc::api {

/// Reads `samples` where they are. Throws InputError if they are no array.
[[nodiscard]] SourcePtr source_of(const std::string& name, const Samples& samples);

/// Writes an operation's datasets straight into the arrays that the caller gets.
class ArraySink final : public Sink {
 public:
  explicit ArraySink(Layout layout) : layout_(std::move(layout)) {}

  /// Sizes `values` for `dataset`, which will be written to it, and returns the shape.
  template <class T>
  Shape collect(const std::string& dataset, std::vector<T>& values) {
    const Index number = find(dataset);
    Shape shape = layout_.shape(layout_.datasets[number]);
    values.resize(element_count(shape));
    targets_[number] = reinterpret_cast<std::byte*>(values.data());
    return shape;
  }

  /// Datasets that are not collected are dropped.
  void write(const Block& block, const std::byte* data) override;

 private:
  [[nodiscard]] Index find(const std::string& dataset) const;

  Layout layout_;
  std::map<Index, std::byte*> targets_;
};

}  // namespace gpuproc::api
