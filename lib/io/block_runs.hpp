#pragma once

#include "core/sink.hpp"

namespace gpuproc {

/// Calls visit(elements, values) for each stretch of `block` that is contiguous in its dataset,
/// with its place among the dataset's row-major elements and its part of `data`.
template <class Visit>
void for_each_run(const Layout& layout, const Block& block, const std::byte* data, Visit visit) {
  if (block.elements() == 0) return;
  const Dataset& dataset = layout.datasets.at(block.dataset);
  const Runs runs({block.entries.end, layout.entry_length(dataset)},
                  matrix_box(block.entries, block.columns));
  for (Index run = 0; run < runs.count(); ++run) {
    const Index first = runs.offset(run);
    visit(Range{first, first + runs.length()}, data + run * runs.length() * size_of(dataset.type));
  }
}

}  // namespace gpuproc
