#include "io/read/chunked_source.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/error.hpp"
#include "io/hdf5/shuffle.hpp"
#include "io/read/boxes.hpp"
#include "io/read/validity_mask.hpp"

namespace gpuproc {
namespace {

constexpr Index kBatch = 4096;               // Chunks that a read keeps track of at once.
constexpr Index kWorthSharing = 256 * kKiB;  // A smaller copy is over before a thread wakes.
constexpr Index kHaloBytes = 4 * kMiB;       // The end of a read, which the next may overlap.

class ChunkedSource final : public Source {
 public:
  ChunkedSource(ArrayInfo info, ChunkStore store, ContextPtr context)
      : Source(std::move(info)),
        store_(std::move(store)),
        context_(std::move(context)),
        dataset_(context_->cache.new_dataset()),
        grid_(store_.chunks_of(whole_box(shape())).count),
        order_(shape().size()),
        chunk_elements_(element_count(store_.chunk)),
        chunk_bytes_(capped_product(chunk_elements_, encoding().stride)) {
    std::iota(order_.begin(), order_.end(), 0);
    if (store_.column_major) std::reverse(order_.begin(), order_.end());
    if (store_.advancing_axis < order_.size()) {
      const auto advancing = order_.begin() + static_cast<Index>(store_.advancing_axis);
      std::rotate(order_.begin(), advancing, advancing + 1);
    }
    // A vector may be stored as (1, N).
    std::stable_partition(order_.begin(), order_.end(), [&](Index a) { return shape()[a] > 1; });
  }

  [[nodiscard]] CacheDemand demand() const {
    const Index cost = chunk_bytes_ + ChunkCache::kOverhead;
    Index band = element_count(grid_);
    for (const Index axis : order_) {  // A row never comes back to a chunk that is one row high.
      band /= grid_[axis];
      if (store_.chunk[axis] > 1) break;
    }
    return {cost, capped_product(band, cost), capped_product(element_count(grid_), cost),
            store_.bypass != nullptr};
  }

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (is_bypassed()) return store_.bypass->read(box, type, out);
    read_with(Decoder(encoding(), type), box, out);
  }

  [[nodiscard]] std::optional<Order> stored_order() const override {
    if (store_.unwritten_is_nan && is_integer(encoding().scalar)) return std::nullopt;
    return Order::row_major;
  }
  void read_stored(const Box& box, std::byte* out) const override {
    if (is_bypassed()) return store_.bypass->read_stored(box, out);
    read_with(Decoder(encoding()), box, out);
  }

  void prefetch() const override {
    if (store_.bypass) store_.bypass->prefetch();
  }

  void will_read(double share) const override { context_->holes.will_read(name(), share); }

 private:
  struct Request {
    const Box& box;
    Box chunks;
    Decoder decode;
    std::byte* out;
  };

  struct Task {
    Box whole;  // May reach past the array's edge.
    ChunkCache::Key key;
    ChunkPtr chunk;
  };

  [[nodiscard]] bool is_bypassed() const {
    return store_.bypass && context_->cache.policy().bypass;
  }

  void read_with(const Decoder& decode, const Box& box, std::byte* out) const {
    if (element_count(box.count) == 0) return;
    const ChunkCache::Policy policy = context_->cache.policy();
    const Request request{box, store_.chunks_of(box), decode, out};
    const Range all{0, element_count(request.chunks.count)};
    for (Index batch = 0; batch < divide_up(all.end, kBatch); ++batch) {
      read_chunks(request, piece(all, kBatch, batch), policy);
    }
  }

  /// Chunk `number` of `chunks`, counted band by band (a band is the chunks that one row of the
  /// array passes through). Numbers past the last go on into further bands.
  [[nodiscard]] Task task_for(const Box& chunks, Index number) const {
    Shape place = chunks.start;
    for (std::size_t i = order_.size(); i-- > 0; number /= chunks.count[order_[i]]) {
      place[order_[i]] += i == 0 ? number : number % chunks.count[order_[i]];
    }
    Task task{store_.box_of(place), {dataset_, 0}, nullptr};
    for (const Index axis : order_) task.key.chunk = task.key.chunk * grid_[axis] + place[axis];
    task.chunk = context_->cache.find(task.key);
    return task;
  }

  void read_chunks(const Request& request, Range numbers, ChunkCache::Policy policy) const {
    std::vector<Task> tasks;
    Index missing = 0;
    for (Index number = numbers.begin; number < numbers.end; ++number) {
      if (!tasks.emplace_back(task_for(request.chunks, number)).chunk) ++missing;
    }
    const Index count = element_count(request.chunks.count);
    const Index band = count / request.chunks.count[order_[0]];
    if (store_.inflates && missing > 0 && numbers.end == count && policy.ahead > 1) {
      const Index to_the_end = band * (grid_[order_[0]] - request.chunks.start[order_[0]]);
      const Index end = std::min(to_the_end, count + round_up(missing, policy.ahead) - missing);
      for (Index next = count; next < end; ++next) tasks.push_back(task_for(request.chunks, next));
    }
    const bool large = element_count(request.box.count) * encoding().stride >= kWorthSharing;
    const int copiers = large ? context_->pool.threads() : 1;
    const int workers = missing > 0 && (store_.inflates || large) ? policy.workers : copiers;
    const Index kept = std::max(2 * band, kHaloBytes / chunk_bytes_);
    context_->pool.for_each_on_workers(length_of(tasks), workers, [&](Index i, int /*worker*/) {
      Task task = std::move(tasks[i]);
      if (i >= numbers.size()) return load_ahead(task);
      load(task);
      const Box part = intersect(task.whole, request.box);
      copy(task, part, request);
      if (store_.after_copy) store_.after_copy(inside(task));
      task.chunk.reset();
      if (numbers.begin + i < count - kept && part.count == inside(task).count) {
        context_->cache.retire(task.key);
      }
    });
  }

  [[nodiscard]] Box inside(const Task& task) const {
    return intersect(task.whole, whole_box(shape()));
  }

  void load(Task& task) const {
    if (!task.chunk) task.chunk = context_->cache.claim(task.key, chunk_bytes_);
    const std::scoped_lock lock(task.chunk->loading);
    if (task.chunk->form) return;
    const ChunkCache::Turn turn(context_->cache);
    task.chunk->form = store_.load(inside(task), *task.chunk);
  }

  void load_ahead(Task& task) const {
    try {
      if (!task.chunk) load(task);
    } catch (const Error&) {
      return;  // The job may never ask for this chunk; if it does, it fails then.
    }
  }

  void copy(const Task& task, const Box& part, const Request& request) const {
    const Decoder& decode = request.decode;
    const std::byte* stored = task.chunk->data();
    const Index stride = decode.stored_size();
    const StoredChunk::Form form = *task.chunk->form;
    if (form == StoredChunk::Form::unwritten) {
      context_->holes.did_read(name(), task.key.chunk, element_count(inside(task).count) * stride,
                               element_count(part.count) * stride);
    }
    for_each_common_run(part, task.whole, request.box, [&](Index from, Index to, Index count) {
      std::byte* out = request.out + to * decode.decoded_size();
      if (form == StoredChunk::Form::plain) return decode(stored + from * stride, count, out);
      if (form == StoredChunk::Form::shuffled)
        return decode_shuffled(stored + from, count, decode, out);
      if (store_.unwritten_is_nan) return blank({0, count}, decode.decoded_size(), out);
      decode(stored, 1, out);
      repeat_element(out, decode.decoded_size(), count);
    });
  }

  void decode_shuffled(const std::byte* planes, Index count, const Decoder& decode,
                       std::byte* out) const {
    const Index stride = decode.stored_size();
    if (decode.is_copy()) return unshuffle(planes, chunk_elements_, count, stride, out);
    thread_local std::vector<std::byte> elements;
    const Index step = divide_up(16 * kKiB, stride);
    if (length_of(elements) < step * stride) elements.resize(step * stride);
    for (Index done = 0; done < count; done += step) {
      const Index some = std::min(step, count - done);
      unshuffle(planes + done, chunk_elements_, some, stride, elements.data());
      decode(elements.data(), some, out + done * decode.decoded_size());
    }
  }

  ChunkStore store_;
  ContextPtr context_;
  Index dataset_;
  Shape grid_;
  std::vector<Index> order_;  // The axes, from the one that the job advances on most slowly.
  Index chunk_elements_;
  Index chunk_bytes_;
};

}  // namespace

Box ChunkStore::chunks_of(const Box& box) const {
  const auto holding = [this](std::size_t axis, Index index) -> Index {
    if (edges.empty()) return index / chunk[axis];
    return std::ranges::upper_bound(edges[axis], index) - edges[axis].begin() - 1;
  };
  Box chunks = box;
  for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
    const Index last = box.start[axis] + box.count[axis] - 1;
    chunks.start[axis] = holding(axis, box.start[axis]);
    chunks.count[axis] = box.count[axis] == 0 ? 0 : holding(axis, last) + 1 - chunks.start[axis];
  }
  return chunks;
}

Box ChunkStore::box_of(const Shape& place) const {
  Box box{place, chunk};
  for (std::size_t axis = 0; axis < place.size(); ++axis) {
    box.start[axis] = edges.empty() ? place[axis] * chunk[axis] : edges[axis][place[axis]];
    if (!edges.empty()) box.count[axis] = edges[axis][place[axis] + 1] - box.start[axis];
  }
  return box;
}

StoredArray chunked_source(ArrayInfo info, ChunkStore store, ContextPtr context) {
  const Index band_rows = store.column_major ? store.chunk.back() : store.chunk.front();
  const auto source =
      std::make_shared<ChunkedSource>(std::move(info), std::move(store), std::move(context));
  return {source, source->demand(), band_rows};
}

}  // namespace gpuproc
