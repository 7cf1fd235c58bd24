#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "core/index.hpp"

namespace gpuproc {

/// One inflated chunk, still in the file's own number format.
class StoredChunk {
 public:
  enum class Form {
    plain,
    shuffled,   ///< Undone while copying out, which saves a pass.
    unwritten,  ///< Holds one element: the fill value.
  };

  enum class Memory {
    own,
    reusable,  ///< The thread that destroys it keeps its memory for the next.
    shared,    ///< It stays to the end of the job, so it may share huge pages with others.
  };

  explicit StoredChunk(Memory memory) : memory_(memory) {}
  StoredChunk(const StoredChunk&) = delete;
  StoredChunk& operator=(const StoredChunk&) = delete;
  ~StoredChunk();

  /// Uninitialised. Reuses the memory of the chunk that this thread evicted last.
  std::span<std::byte> allocate(Index bytes);
  /// Takes values that are in memory already, instead of allocating.
  void adopt(std::shared_ptr<std::byte[]> values);
  [[nodiscard]] const std::byte* data() const { return bytes_.get(); }

  std::mutex loading;
  std::optional<Form> form;  ///< Set once it is loaded.

 private:
  std::shared_ptr<std::byte[]> bytes_;
  Index size_ = 0;
  Memory memory_;
};

using ChunkPtr = std::shared_ptr<StoredChunk>;

/// What a chunked dataset needs, in bytes. A band is the chunks that one row passes through.
struct CacheDemand {
  Index chunk = 0;
  Index band = 0;
  Index total = 0;
  bool can_bypass = false;  ///< It is not compressed, so a part of a chunk can be read alone.
};

/// The chunks that a job's datasets used last. Two bands of each must fit, or rows that straddle
/// a band's edge inflate it again. Thread-safe.
class ChunkCache {
 public:
  struct Key {
    Index dataset;
    Index chunk;
    friend bool operator<(Key a, Key b) {
      return std::pair(a.dataset, a.chunk) < std::pair(b.dataset, b.chunk);
    }
  };

  /// How readers keep to the size of the cache.
  struct Policy {
    int workers = 1;  ///< Chunks that may be inflated at once.
    Index ahead = 0;  ///< Chunks that may be inflated before they are asked for.
    bool bypass = false;
    /// There is room for every thread to keep a chunk's worth of memory between two chunks.
    bool keep_buffers = true;
  };

  /// Held while a chunk is loaded, so that all readers together keep to Policy::workers.
  class Turn {
   public:
    explicit Turn(ChunkCache& cache);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    ChunkCache& cache_;
  };

  /// Held while scattered samples are read. Nothing is then inflated ahead, and coming back to a
  /// sampled chunk later does not make the cache grow.
  class Sampling {
   public:
    explicit Sampling(ChunkCache& cache);
    Sampling(const Sampling&) = delete;
    Sampling& operator=(const Sampling&) = delete;
    ~Sampling();

   private:
    ChunkCache& cache_;
  };

  /// What an entry costs beside its values.
  static constexpr Index kOverhead = 256;

  explicit ChunkCache(int threads) : threads_(threads) {}

  /// The share of the machine's memory that a cache may take without --max-memory.
  [[nodiscard]] static Index default_ceiling();

  [[nodiscard]] Index new_dataset();
  /// The datasets of a `series` are read one after another, so together they count as a long one.
  void add_demand(CacheDemand demand, const std::string& series = "");
  /// Fits the cache into `max_memory`, for `readers` that read different rows at once. Returns
  /// the bytes that it takes, and warns if they are too few. Without `max_memory`, it takes a share
  /// of the machine's, as one of `jobs` that run side by side.
  Index reserve(std::optional<Index> max_memory, int readers, int jobs = 1);
  [[nodiscard]] Policy policy() const;

  /// Null if it is not there.
  [[nodiscard]] ChunkPtr find(Key key);
  /// Adds it, not yet loaded, if it is not there.
  [[nodiscard]] ChunkPtr claim(Key key, Index bytes);
  /// Says that a chunk is unlikely to be needed again.
  void retire(Key key);
  [[nodiscard]] Index loads() const;
  /// True once a dataset has been opened that is read through the cache.
  [[nodiscard]] bool has_chunks() const;

 private:
  struct Item {
    Key key;
    Index cost;
    ChunkPtr chunk;
    bool retired = false;
  };

  [[nodiscard]] Index least_for(const CacheDemand& demand) const;
  [[nodiscard]] Index ceiling() const;
  void resize();
  [[nodiscard]] StoredChunk::Memory memory_for(Index bytes) const;
  ChunkPtr touch(Key key);
  void evict();

  mutable std::mutex mutex_;
  int threads_;
  int readers_ = 1;
  int jobs_ = 1;
  int loading_ = 0;
  int samplers_ = 0;
  std::condition_variable turn_ended_;
  std::map<std::string, CacheDemand> series_;
  std::optional<Index> max_memory_;
  CacheDemand compressed_;
  CacheDemand all_;
  Index largest_chunk_ = 1;
  Policy policy_;
  Index capacity_ = 0;
  Index growth_ = 0;
  Index used_ = 0;
  Index datasets_ = 0;
  Index loads_ = 0;
  std::list<Item> items_;  // The next to go is last.
  std::map<Key, std::list<Item>::iterator> places_;
  std::set<Key> evicted_;
};

}  // namespace gpuproc
