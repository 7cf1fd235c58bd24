#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "core/layout.hpp"
#include "core/source.hpp"

namespace gpuproc {

class Stream;

/// A rectangle of one output dataset, seen as a matrix of entries (see Dataset).
struct Block {
  Index dataset = 0;  ///< The dataset's index in Layout::datasets.
  Range entries;
  Range columns;

  [[nodiscard]] Index elements() const { return entries.size() * columns.size(); }
};

/// Where results go. One thread at a time writes, and each element is written once.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  /// `data` is dense and row-major, in the dataset's type.
  virtual void write(const Block& block, const std::byte* data) = 0;

  /// Whether a pipeline gives the blocks of a dataset to write(), and to write_on_device().
  struct Delivery {
    bool on_host = true;
    bool on_device = false;
  };
  [[nodiscard]] virtual Delivery delivery(Index /*dataset*/) const { return {}; }
  /// Queues the copying of `data`, which is on the device of `stream`. It may run beside write().
  virtual void write_on_device(const Block& /*block*/, const std::byte* /*data*/,
                               Stream& /*stream*/) {}

  /// Completes the output. A destructor cannot report a full disk, so this must be called.
  virtual void close() {}
};

/// An output whose rows are all written, but that is not yet published. Later passes read it and
/// add to it.
class WrittenOutput {
 public:
  WrittenOutput() = default;
  WrittenOutput(const WrittenOutput&) = delete;
  WrittenOutput& operator=(const WrittenOutput&) = delete;
  virtual ~WrittenOutput() = default;

  /// A dataset or an axis.
  [[nodiscard]] virtual SourcePtr open(const std::string& name) = 0;
  /// The attributes of a dataset or an axis, or of the root for "/".
  [[nodiscard]] virtual Attributes attributes(const std::string& name) = 0;
  /// Adds datasets. An axis that the output already has is shared, and needs only its size.
  [[nodiscard]] virtual std::unique_ptr<Sink> add(const Layout& layout) = 0;
};

}  // namespace gpuproc
