#pragma once

#include "core/thread_pool.hpp"

namespace gpuproc::polsar {

/// Calls visit(row, columns) in parallel for strips of `width` columns, each worth `cost` pixels.
inline void for_each_strip(ThreadPool& pool, Range rows, Index columns, Index width, Index cost,
                           const std::function<void(Index, Range)>& visit) {
  constexpr Index kPixelsPerTask = 4 * kKiB;
  const Index strips = divide_up(columns, width);
  pool.for_each_piece(rows.size() * strips, divide_up(kPixelsPerTask, cost), [&](Range tasks) {
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      visit(rows.begin + task / strips, piece({0, columns}, width, task % strips));
    }
  });
}

}  // namespace gpuproc::polsar
