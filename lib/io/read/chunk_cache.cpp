#include "io/read/chunk_cache.hpp"

#include <unistd.h>

#include "core/control_groups.hpp"
#include "core/log.hpp"
#include "core/pages.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

/// Spare room in the cache, for samples that overlapping gates or filter windows read twice.
constexpr Index kSlack = 16 * kMiB;
constexpr Index kLargestSpare = 16 * kMiB;
constexpr Index kMostRemembered = 64 * kKiB;

// Fresh memory costs a page fault every 4 KiB, and threads queue for those.
thread_local std::shared_ptr<std::byte[]> spare;
thread_local Index spare_size = 0;

/// The next bytes of the huge page that this thread is filling. The page goes with its last chunk.
std::shared_ptr<std::byte[]> part_of_huge_page(Index bytes) {
  thread_local std::weak_ptr<std::byte> filling;
  thread_local Index used = 0;
  std::shared_ptr<std::byte> page = filling.lock();
  if (!page || used + bytes > kHugePage) {
    filling = page = {allocate_pages(kHugePage), std::free};
    used = 0;
  }
  return {page, page.get() + std::exchange(used, used + round_up(bytes, 64))};
}

void add_to(CacheDemand& sum, const CacheDemand& demand) {
  sum.chunk = std::min(kHuge, sum.chunk + demand.chunk);
  sum.band = std::min(kHuge, sum.band + demand.band);
  sum.total = std::min(kHuge, sum.total + demand.total);
}

}  // namespace

StoredChunk::~StoredChunk() {
  if (memory_ != Memory::reusable || size_ > kLargestSpare) return;
  spare = std::move(bytes_);
  spare_size = size_;
}

std::span<std::byte> StoredChunk::allocate(Index bytes) {
  size_ = 0;
  if (memory_ == Memory::shared) {
    bytes_ = part_of_huge_page(bytes);
  } else if (bytes_ = std::move(spare); !bytes_ || spare_size != bytes) {
    bytes_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
  }
  size_ = bytes;
  return {bytes_.get(), static_cast<std::size_t>(bytes)};
}

void StoredChunk::adopt(std::shared_ptr<std::byte[]> values) {
  bytes_ = std::move(values);
  memory_ = Memory::own;
}

Index ChunkCache::default_ceiling() {
  static const Index kCeiling = std::min<Index>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                                                memory_left_in_control_groups()) /
                                4;
  return kCeiling;
}

Index ChunkCache::new_dataset() {
  const std::scoped_lock lock(mutex_);
  return datasets_++;
}

ChunkCache::Turn::Turn(ChunkCache& cache) : cache_(cache) {
  std::unique_lock lock(cache.mutex_);
  cache.turn_ended_.wait(lock, [&cache] {
    return cache.policy_.keep_buffers || cache.loading_ < cache.policy_.workers;
  });
  ++cache.loading_;
}

ChunkCache::Turn::~Turn() {
  const std::scoped_lock lock(cache_.mutex_);
  --cache_.loading_;
  cache_.turn_ended_.notify_one();
}

ChunkCache::Sampling::Sampling(ChunkCache& cache) : cache_(cache) {
  const std::scoped_lock lock(cache_.mutex_);
  ++cache_.samplers_;
}

ChunkCache::Sampling::~Sampling() {
  const std::scoped_lock lock(cache_.mutex_);
  --cache_.samplers_;
  cache_.evicted_.clear();
}

void ChunkCache::add_demand(CacheDemand demand, const std::string& series) {
  if (demand.total == 0) return;
  const std::scoped_lock lock(mutex_);
  if (!demand.can_bypass) largest_chunk_ = std::max(largest_chunk_, demand.chunk);
  if (!series.empty()) {  // Only what it needs beyond the earlier ones counts.
    CacheDemand& earlier = series_[series + (demand.can_bypass ? " plain" : " compressed")];
    demand.chunk = std::max<Index>(0, demand.chunk - earlier.chunk);
    demand.band = std::max<Index>(0, demand.band - earlier.band);
    demand.total = kHuge;
    add_to(earlier, demand);
  }
  add_to(all_, demand);
  if (!demand.can_bypass) add_to(compressed_, demand);
  resize();
}

Index ChunkCache::least_for(const CacheDemand& demand) const {
  return std::min(demand.total, capped_product(demand.band, Index{2} * readers_));
}

Index ChunkCache::ceiling() const {
  return max_memory_ ? *max_memory_ / 2 : default_ceiling() / jobs_;
}

void ChunkCache::resize() {
  const Index ceiling = this->ceiling();
  // Each worker holds one chunk as it is stored, outside the cache.
  const Index for_workers = std::max(ceiling / 8, ceiling - least_for(compressed_));
  policy_.workers = static_cast<int>(std::clamp<Index>(for_workers / largest_chunk_, 1, threads_));
  policy_.keep_buffers = for_workers / largest_chunk_ >= threads_;
  const Index room = std::max<Index>(0, ceiling - policy_.workers * largest_chunk_);
  policy_.bypass = least_for(all_) > room;
  const CacheDemand& demand = policy_.bypass ? compressed_ : all_;
  // With several readers, a third band keeps a fast one from evicting what a slow one needs.
  const Index bands = capped_product(demand.band, readers_ > 1 ? 3 : 2);
  const Index wanted =
      capped_product(bands + kSlack, readers_) + capped_product(demand.chunk, threads_);
  capacity_ = std::min({room, demand.total, wanted});
  const Index free = capacity_ == demand.total ? kHuge : capacity_ - least_for(demand);
  policy_.ahead =
      std::clamp<Index>(free / std::max<Index>(1, demand.chunk), 0, policy_.workers) / readers_;
}

Index ChunkCache::reserve(std::optional<Index> max_memory, int readers, int jobs) {
  const std::scoped_lock lock(mutex_);
  max_memory_ = max_memory;
  readers_ = std::max(1, readers);
  jobs_ = jobs;
  growth_ = 0;
  resize();
  while (used_ > capacity_) evict();
  if (compressed_.total == 0) return capacity_;
  const Index least = least_for(compressed_);
  if (capacity_ < least) {
    // Half of the budget goes to the cache, and an eighth of that to the workers.
    const Index enough = 2 * (least + std::max(largest_chunk_, least / 7 + 1));
    log::warning(
        "the input's compressed chunks take {} a band, so some may be inflated more than once, "
        "and memory is exceeded if a single one does not fit; --max-memory {} avoids that",
        format_size(compressed_.band), format_size(enough));
  }
  const Index taken = capacity_ + std::min(compressed_.total, policy_.workers * largest_chunk_);
  return max_memory ? std::min(taken, *max_memory / 2) : taken;
}

ChunkCache::Policy ChunkCache::policy() const {
  const std::scoped_lock lock(mutex_);
  Policy policy = policy_;
  if (samplers_ > 0) policy.ahead = 0;
  return policy;
}

StoredChunk::Memory ChunkCache::memory_for(Index bytes) const {
  using enum StoredChunk::Memory;
  const bool keeps_all = !max_memory_ && capacity_ >= all_.total;
  if (keeps_all && bytes <= kHugePage / 8 && all_.total >= 4 * kHugePage * threads_) return shared;
  return policy_.keep_buffers ? reusable : own;
}

ChunkPtr ChunkCache::touch(Key key) {
  const auto place = places_.find(key);
  if (place == places_.end()) return nullptr;
  items_.splice(items_.begin(), items_, place->second);
  items_.front().retired = false;
  return items_.front().chunk;
}

void ChunkCache::evict() {
  const Item& item = items_.back();
  if (!max_memory_ && length_of(evicted_) < kMostRemembered) evicted_.insert(item.key);
  used_ -= item.cost;
  places_.erase(item.key);
  items_.pop_back();
}

ChunkPtr ChunkCache::find(Key key) {
  const std::scoped_lock lock(mutex_);
  return touch(key);
}

ChunkPtr ChunkCache::claim(Key key, Index bytes) {
  const std::scoped_lock lock(mutex_);
  if (ChunkPtr chunk = touch(key)) return chunk;
  const Index cost = bytes + kOverhead;
  // A job that comes back to its input, as matmul does, gets room for it unless memory is capped.
  if (evicted_.erase(key) > 0 && !max_memory_ && capacity_ + growth_ + cost <= ceiling()) {
    growth_ += cost;
  } else if (!items_.empty() && items_.back().retired) {
    evict();
  }
  while (!items_.empty() && used_ + cost > capacity_ + growth_) evict();
  items_.push_front({key, cost, std::make_shared<StoredChunk>(memory_for(bytes))});
  places_.emplace(key, items_.begin());
  used_ += cost;
  ++loads_;
  return items_.front().chunk;
}

void ChunkCache::retire(Key key) {
  const std::scoped_lock lock(mutex_);
  const auto place = places_.find(key);
  if (place == places_.end() || capacity_ >= all_.total || growth_ > 0) return;
  place->second->retired = true;
  items_.splice(items_.end(), items_, place->second);
}

bool ChunkCache::has_chunks() const {
  const std::scoped_lock lock(mutex_);
  return (policy_.bypass ? compressed_ : all_).total > 0;
}

Index ChunkCache::loads() const {
  const std::scoped_lock lock(mutex_);
  return loads_;
}

}  // namespace gpuproc
