#include "core/pages.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/thread_pool.hpp"

namespace gpuproc {

std::byte* allocate_pages(Index bytes) {
  const bool large = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? kHugePage : 4 * kKiB, std::max<Index>(bytes, 1)) != 0) {
    throw OutOfMemory("cannot allocate {} of host memory", format_size(bytes));
  }
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

void touch_pages(std::byte* memory, Index bytes, ThreadPool& pool) {
  pool.for_each_piece(bytes, kHugePage, [memory](Range part) {
    for (Index i = part.begin; i < part.end; i += 4 * kKiB) memory[i] = std::byte{0};
  });
}

}  // namespace gpuproc
