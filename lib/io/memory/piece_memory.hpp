#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "io/posix_file.hpp"

namespace gpuproc {

/// Room for the pieces of arrays that are too costly to fetch twice. Beyond a limit, it maps a
/// scratch file instead of taking more memory. Thread-safe.
class PieceMemory : public std::enable_shared_from_this<PieceMemory> {
 public:
  struct Room {
    std::shared_ptr<std::byte[]> start;
    Index bytes = 0;
    bool is_in_file = false;

    /// After each use, so that the pages of the file no longer count as this process's memory.
    void leave() const;
  };

  PieceMemory();

  void limit(Index bytes);
  /// Throws OutputError if the scratch file cannot grow.
  [[nodiscard]] Room take(Index bytes);

 private:
  [[nodiscard]] Room take_from_file(Index bytes);

  std::mutex mutex_;
  Index limit_;
  Index in_memory_ = 0;
  std::unique_ptr<PosixFile> file_;
  Index file_size_ = 0;
  std::multimap<Index, Index> free_offsets_;  ///< By the size of the gap.
};

}  // namespace gpuproc
