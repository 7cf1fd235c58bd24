#pragma once

#include <functional>

#include "io/read/read_context.hpp"

namespace gpuproc {

/// An array as its file stores it, and what reading it in order takes.
struct StoredArray {
  SourcePtr source;
  CacheDemand demand;
  Index band_rows = 1;  ///< A chunk's length along the axis that the job advances on.
};

/// Where an array's chunks come from.
struct ChunkStore {
  Shape chunk;
  /// If the chunks differ in shape: for each axis, where each starts and the last ends. `chunk` is
  /// then the largest.
  std::vector<Shape> edges;
  /// The job advances along the last axis, not the first.
  bool column_major = false;
  std::size_t advancing_axis = 0;  ///< The job advances along the axis this far from that one.
  /// Loading takes time and runs in parallel, so idle threads should work ahead.
  bool inflates = false;
  /// Gets the part of a chunk that is inside the array, and fills `chunk` in its whole shape.
  std::function<StoredChunk::Form(const Box& inside, StoredChunk& chunk)> load;
  /// If set, it is told of each chunk that has just been copied from.
  std::function<void(const Box& inside)> after_copy;
  /// If set, it is read instead when the cache has no room for a band.
  SourcePtr bypass;
  /// Whatever value `load` gives an unwritten chunk, it reads as NaN.
  bool unwritten_is_nan = false;

  /// The places in the grid of the chunks that `box` touches.
  [[nodiscard]] Box chunks_of(const Box& box) const;
  /// The elements of the chunk at a place in the grid. They may reach past the array's edge.
  [[nodiscard]] Box box_of(const Shape& place) const;
};

/// Reads through the job's chunk cache, loading and converting chunks in parallel.
[[nodiscard]] StoredArray chunked_source(ArrayInfo info, ChunkStore store, ContextPtr context);

}  // namespace gpuproc
