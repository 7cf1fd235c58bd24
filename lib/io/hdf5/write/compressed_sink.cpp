#include "io/hdf5/write/compressed_sink.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "io/block_runs.hpp"
#include "io/hdf5/deflate.hpp"
#include "io/hdf5/shuffle.hpp"
#include "io/hdf5/write/skeleton.hpp"

namespace gpuproc::hdf5 {
namespace {

/// Fits the chunk cache of any reader, and keeps every thread busy on a small block.
constexpr Index kChunkBytes = 256 * kKiB;
/// Unfinished chunks in memory. `matmul` writes strips of columns, which leaves many more; those
/// wait in a file.
constexpr Index kMostInMemory = 32;

/// Chunks that are each a stretch of the row-major array, so that whole rows complete them.
class Chunking {
 public:
  Chunking(Shape shape, Index element_size) : shape_(std::move(shape)), chunk_(shape_.size(), 1) {
    if (element_count(shape_) == 0) return;
    const Index room = kChunkBytes / element_size;
    for (std::size_t axis = shape_.size(); axis-- > 0 && length_ == period_;) {
      chunk_[axis] = divide_up(shape_[axis], divide_up(shape_[axis], room / length_));
      period_ = length_ * shape_[axis];
      length_ *= chunk_[axis];
    }
  }

  [[nodiscard]] bool is_chunked() const { return !shape_.empty() && element_count(shape_) > 0; }
  [[nodiscard]] const Shape& chunk() const { return chunk_; }
  [[nodiscard]] Index length() const { return length_; }

  /// The elements of the chunk that holds `element`; fewer than length() at the array's edge.
  [[nodiscard]] Range around(Index element) const {
    const Index first = element - element % period_;
    return piece({first, first + period_}, length_, (element - first) / length_);
  }

  [[nodiscard]] std::vector<hsize_t> coordinates(Index element) const {
    std::vector<hsize_t> position(shape_.size());
    for (std::size_t axis = shape_.size(); axis-- > 0; element /= shape_[axis]) {
      position[axis] = element % shape_[axis];
    }
    return position;
  }

 private:
  Shape shape_;
  Shape chunk_;
  Index length_ = 1;
  Index period_ = 1;  // After this many elements, chunks start afresh.
};

/// Chunk-sized slots in a nameless file beside the output.
class Spill {
 public:
  explicit Spill(const StagedPath& staged) {
    const std::string path = staged.temporary().string() + ".spill";
    const auto no_signal = StagedPath::delay_abandoning();
    file_.emplace(path, O_RDWR | O_CREAT | O_EXCL, Fault::output, staged.target());
    unlink(path.c_str());
  }

  [[nodiscard]] const PosixFile& file() const { return *file_; }

  Index take() {
    if (free_.empty()) return slots_++ * kChunkBytes;
    const Index offset = free_.back();
    free_.pop_back();
    return offset;
  }

  void give_back(Index offset) { free_.push_back(offset); }

 private:
  std::optional<PosixFile> file_;
  Index slots_ = 0;
  std::vector<Index> free_;
};

class CompressedSink final : public Sink {
 public:
  CompressedSink(const StagedPath& staged, std::shared_ptr<OutputFile> file, Layout layout,
                 int level, ThreadPool& pool)
      : staged_(staged),
        file_(std::move(file)),
        layout_(std::move(layout)),
        level_(level),
        pool_(pool) {
    const auto chunked = [&](const Dataset& dataset) {
      H5::DSetCreatPropList storage;
      const Chunking chunking(layout_.shape(dataset), size_of(dataset.type));
      if (!chunking.is_chunked()) return storage;
      const std::vector<hsize_t> chunk(chunking.chunk().begin(), chunking.chunk().end());
      storage.setChunk(static_cast<int>(chunk.size()), chunk.data());
      storage.setShuffle();
      storage.setDeflate(level);
      return storage;
    };
    file_->guarded([&](H5::H5File& open) {
      for (const H5::DataSet& dataset : write_skeleton(open, layout_, chunked)) {
        datasets_.push_back(hold(dataset));
      }
    });
    for (const Dataset& dataset : layout_.datasets) {
      chunkings_.emplace_back(layout_.shape(dataset), size_of(dataset.type));
    }
  }

  void write(const Block& block, const std::byte* data) override {
    if (block.elements() == 0) return;
    const Dataset& dataset = layout_.datasets.at(block.dataset);
    const Chunking& chunking = chunkings_[block.dataset];
    if (!chunking.is_chunked()) {
      const H5::DataSet& scalar = *datasets_[block.dataset];
      return file_->guarded([&](H5::H5File&) { scalar.write(data, scalar.getDataType()); });
    }
    const Index size = size_of(dataset.type);
    // A small block's chunks are copied, to wait until there is one for every thread.
    const bool large = block.elements() * size >= pool_.threads() * kChunkBytes;
    for_each_run(layout_, block, data, [&](Range rest, const std::byte* values) {
      while (!rest.empty()) {
        const Range chunk = chunking.around(rest.begin);
        const Range part = intersect(chunk, rest);
        if (part == chunk && large) {
          complete_.push_back({block.dataset, chunk, values});
        } else {
          collect(block.dataset, chunk, part, values);
        }
        values += part.size() * size;
        rest.begin = part.end;
      }
    });
    if (large || length_of(complete_) >= pool_.threads()) deflate_complete();
  }

  void close() override {
    deflate_complete();
    if (!unfinished_.empty()) throw InternalError("a compressed output was not written in full");
    file_->flush();
    datasets_.clear();
    file_.reset();
    spill_.reset();
  }

 private:
  /// A chunk's values are in the caller's block, in `copy`, or in the spill file.
  struct Pending {
    Index dataset;
    Range elements;
    const std::byte* values = nullptr;
    std::vector<std::byte> copy;
    std::optional<Index> spilled_at;
    Index received = 0;
  };

  void collect(Index dataset, Range chunk, Range part, const std::byte* data) {
    const Index size = size_of(layout_.datasets[dataset].type);
    const auto [place, is_new] =
        unfinished_.try_emplace({dataset, chunk.begin}, Pending{dataset, chunk});
    Pending& pending = place->second;
    if (is_new && length_of(unfinished_) > kMostInMemory + length_of(datasets_)) {
      if (!spill_) spill_.emplace(staged_);
      pending.spilled_at = spill_->take();
    } else if (is_new) {
      pending.copy.resize(chunk.size() * size);
    }
    const Index offset = (part.begin - chunk.begin) * size;
    if (pending.spilled_at) {
      spill_->file().write(*pending.spilled_at + offset, part.size() * size, data);
    } else {
      std::memcpy(pending.copy.data() + offset, data, part.size() * size);
    }
    pending.received += part.size();
    if (pending.received < chunk.size()) return;
    complete_.push_back(std::move(pending));
    unfinished_.erase(place);
  }

  void deflate_complete() {
    std::vector<Pending> chunks = std::exchange(complete_, {});
    pool_.for_each(length_of(chunks), [&](Index i) { deflate_chunk(chunks[i]); });
    for (const Pending& chunk : chunks) {
      if (chunk.spilled_at) spill_->give_back(*chunk.spilled_at);
    }
  }

  void deflate_chunk(Pending& pending) const {
    const Chunking& chunking = chunkings_[pending.dataset];
    const Index size = size_of(layout_.datasets[pending.dataset].type);
    const Index count = pending.elements.size();
    std::vector<std::byte> copy = std::move(pending.copy);
    if (pending.spilled_at) {
      copy.resize(count * size);
      spill_->file().read(*pending.spilled_at, count * size, copy.data());
    }
    thread_local std::vector<std::byte> planes;
    if (count < chunking.length()) planes.clear();  // An edge chunk is padded with zeros.
    planes.resize(chunking.length() * size);
    shuffle(copy.empty() ? pending.values : copy.data(), count, size, planes.data(),
            chunking.length());
    const std::span<const std::byte> stream = deflate_bytes(planes, level_);
    file_->guarded([&](H5::H5File& /*file*/) {
      check(H5Dwrite_chunk(datasets_[pending.dataset]->getId(), H5P_DEFAULT, 0,
                           chunking.coordinates(pending.elements.begin).data(), stream.size(),
                           stream.data()));
    });
  }

  const StagedPath& staged_;
  std::shared_ptr<OutputFile> file_;
  Layout layout_;
  int level_;
  ThreadPool& pool_;
  std::vector<Held<H5::DataSet>> datasets_;
  std::vector<Chunking> chunkings_;
  // The key is the dataset and the chunk's first element.
  std::map<std::pair<Index, Index>, Pending> unfinished_;
  std::vector<Pending> complete_;
  std::optional<Spill> spill_;
};

}  // namespace

std::unique_ptr<Sink> compressed_sink(const StagedPath& staged, std::shared_ptr<OutputFile> file,
                                      Layout layout, int level, ThreadPool& pool) {
  return std::make_unique<CompressedSink>(staged, std::move(file), std::move(layout), level, pool);
}

}  // namespace gpuproc::hdf5
