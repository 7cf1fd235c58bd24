#include "io/memory/piece_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "core/log.hpp"
#include "io/read/chunk_cache.hpp"
#include "io/scratch_file.hpp"

namespace gpuproc {

void PieceMemory::Room::leave() const {
  if (is_in_file) madvise(start.get(), bytes, MADV_DONTNEED);
}

PieceMemory::PieceMemory() : limit_(ChunkCache::default_ceiling()) {}

void PieceMemory::limit(Index bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
}

PieceMemory::Room PieceMemory::take(Index bytes) {
  std::unique_lock lock(mutex_);
  if (in_memory_ + bytes > limit_) {
    lock.unlock();
    return take_from_file(bytes);
  }
  in_memory_ += bytes;
  lock.unlock();
  const auto give_back = [self = shared_from_this(), bytes](const std::byte* start) {
    delete[] start;
    const std::scoped_lock counting(self->mutex_);
    self->in_memory_ -= bytes;
  };
  return {{new std::byte[bytes], give_back}, bytes};
}

PieceMemory::Room PieceMemory::take_from_file(Index bytes) {
  std::unique_lock lock(mutex_);
  if (!file_) {
    const std::filesystem::path folder = usual_scratch_folder();
    const std::string label = fmt::format("a scratch file in {}", folder.string());
    file_ = make_scratch_file(folder, label + " (set TMPDIR, or raise --max-memory)",
                              About{"max-memory"});
    log::info("the input's chunks that do not fit in memory wait in {}", label);
  }
  Index size = round_up(bytes, sysconf(_SC_PAGESIZE));
  Index offset = file_size_;
  if (const auto gap = free_offsets_.lower_bound(size); gap != free_offsets_.end()) {
    std::tie(size, offset) = *gap;
    free_offsets_.erase(gap);
  } else {
    // A full disk must show here, as it would kill the process at a mapped page.
    const std::byte last{};
    file_->reserve(offset, size);
    file_->write(offset + size - 1, 1, &last);
    file_size_ += size;
  }
  lock.unlock();
  void* pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_->descriptor(), offset);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  const auto give_back = [self = shared_from_this(), size, offset](std::byte* start) {
    munmap(start, size);
    const std::scoped_lock listing(self->mutex_);
    self->free_offsets_.emplace(size, offset);
  };
  return {{static_cast<std::byte*>(pages), give_back}, bytes, true};
}

}  // namespace gpuproc
