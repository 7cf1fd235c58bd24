#pragma once

#include <cstddef>

#include "core/index.hpp"

namespace gpuproc {

class ThreadPool;

constexpr Index kHugePage = 2 * kMiB;

/// Whole pages, which are huge ones if there are enough bytes: those fault far less often.
/// Release them with std::free. Throws OutOfMemory.
[[nodiscard]] std::byte* allocate_pages(Index bytes);

/// Writes a zero to each page. The system clears a page when it is first written to, which takes
/// far longer than copying it, so all threads share that.
void touch_pages(std::byte* memory, Index bytes, ThreadPool& pool);

}  // namespace gpuproc
