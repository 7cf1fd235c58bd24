#include "io/memory/fetched_source.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/read/chunked_source.hpp"

namespace gpuproc {
namespace {

/// For an array that has no chunks of its own: pieces of whole rows, which are small enough for
/// those of a long series to share the memory.
std::vector<Shape> edges_of_strips(const ArrayInfo& info, Index max_memory) {
  Index room = std::clamp(max_memory / 256, 64 * kKiB, 2 * kMiB) / info.encoding.stride;
  std::vector<Shape> edges(info.shape.size());
  for (std::size_t axis = edges.size(); axis-- > 0;) {
    const Index size = std::clamp<Index>(room, 1, info.shape[axis]);
    room /= info.shape[axis];
    for (Index edge = 0; edge < info.shape[axis]; edge += size) edges[axis].push_back(edge);
    edges[axis].push_back(info.shape[axis]);
  }
  return edges;
}

class FetchedSource final : public Source {
 public:
  FetchedSource(const ArrayInfo& info, Index number, std::vector<Shape> edges, std::size_t axis,
                std::shared_ptr<Fetching> fetching)
      : Source(info), number_(number), axis_(axis), fetching_(std::move(fetching)) {
    store_ = {.chunk = largest_chunk(edges), .edges = std::move(edges), .advancing_axis = axis};
    store_.load = [this](const Box& inside, StoredChunk& chunk) {
      const FetchPtr fetch = ask(inside, false).front();  // It has arrived, in with_pieces().
      chunk.adopt({fetch, fetch->room.start.get()});
      return StoredChunk::Form::plain;
    };
    store_.after_copy = [this](const Box& inside) { ask(inside, false).front()->room.leave(); };
    const StoredArray cached = chunked_source(info, store_, fetching_->context());
    fetching_->context()->cache.add_demand(cached.demand);
    cached_ = cached.source;
    band_bytes_ = demanded_bytes_ = cached.demand.band;
  }

  /// Has the cache keep twice as many bytes as so many bands take.
  void keep_bands(Index count) const {
    constexpr Index kMostBytes = 2 * kGiB;
    const Index bytes = std::min(capped_product(count, band_bytes_), kMostBytes);
    const std::scoped_lock lock(mutex_);
    if (bytes <= demanded_bytes_) return;
    const Index more = bytes - std::exchange(demanded_bytes_, bytes);
    fetching_->context()->cache.add_demand({.band = more, .total = 1});
  }

  [[nodiscard]] Index piece_bytes() const {
    return capped_product(element_count(store_.chunk), encoding().stride);
  }

  void read(const Box& box, ElementType type, std::byte* out) const override {
    with_pieces(box, [&] { cached_->read(box, type, out); });
  }

  [[nodiscard]] std::optional<Order> stored_order() const override { return Order::row_major; }
  void read_stored(const Box& box, std::byte* out) const override {
    with_pieces(box, [&] { cached_->read_stored(box, out); });
  }

  void will_read(double share) const override {
    const std::scoped_lock lock(mutex_);
    announced_share_ = std::max(announced_share_, share);
  }

 private:
  static Shape largest_chunk(const std::vector<Shape>& edges) {
    Shape largest;
    for (const Shape& along : edges) {
      Index& size = largest.emplace_back(1);
      for (std::size_t i = 1; i < along.size(); ++i) size = std::max(size, along[i] - along[i - 1]);
    }
    return largest;
  }

  void with_pieces(const Box& box, const std::function<void()>& copy) const {
    if (element_count(box.count) == 0) return;
    const bool is_survey = fetching_->pass() == 0;
    const std::vector<FetchPtr> pieces = ask(box, is_survey);
    if (!is_survey) {
      keep_bands(store_.chunks_of(box).count[axis_]);  // The next read may overlap this one.
      std::ignore = ask(box_after(box), true);
    }
    fetching_->queue().await(pieces, fetching_->context()->pool);
    copy();
    if (is_survey) return;
    const std::scoped_lock lock(mutex_);
    for (const FetchPtr& piece : pieces) awaited_by_rows_.erase(piece->box.start);
  }

  /// The pieces that `box` touches. Those that still exist are not asked for again.
  std::vector<FetchPtr> ask(const Box& box, bool keeps_for_rows) const {
    std::vector<FetchPtr> pieces;
    if (element_count(box.count) == 0) return pieces;
    const Box chunks = store_.chunks_of(box);
    const std::scoped_lock lock(mutex_);
    for (Index number = 0; number < element_count(chunks.count); ++number) {
      Shape place = chunks.start;
      Index rest = number;
      for (std::size_t axis = place.size(); axis-- > 0; rest /= chunks.count[axis]) {
        place[axis] += rest % chunks.count[axis];
      }
      const Box piece = store_.box_of(place);
      FetchPtr fetch = existing_[piece.start].lock();
      if (!fetch) {
        const Index bytes = capped_product(element_count(piece.count), encoding().stride);
        existing_[piece.start] = fetch = fetching_->queue().ask(number_, piece, bytes);
      }
      if (keeps_for_rows) awaited_by_rows_[piece.start] = fetch;
      pieces.push_back(std::move(fetch));
    }
    return pieces;
  }

  /// What the pass should read after `box`. A source is not told where a crop ends, but that
  /// follows from where the pass began and from the share that it announced.
  [[nodiscard]] Box box_after(Box box) const {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(pass_, fetching_->pass()) != pass_) {
      const double elements =
          announced_share_ * fetching_->share() * static_cast<double>(element_count(shape()));
      const Index row_length = element_count(box.count) / box.count[axis_];
      const Index rows = std::llround(elements / static_cast<double>(row_length));
      end_of_pass_ = std::min(shape()[axis_], box.start[axis_] + rows);
    }
    box.start[axis_] += box.count[axis_];
    box.count[axis_] = std::clamp<Index>(end_of_pass_ - box.start[axis_], 0,
                                         std::max(box.count[axis_], store_.chunk[axis_]));
    return box;
  }

  Index number_;
  std::size_t axis_;
  std::shared_ptr<Fetching> fetching_;
  ChunkStore store_;
  SourcePtr cached_;
  Index band_bytes_ = 0;

  mutable std::mutex mutex_;
  // These two go by the pieces' first elements.
  mutable std::map<Shape, std::weak_ptr<Fetch>> existing_;
  /// Pieces that the survey read, or that were asked for ahead, outlive their place in the cache.
  mutable std::map<Shape, FetchPtr> awaited_by_rows_;
  mutable Index demanded_bytes_ = 0;
  mutable double announced_share_ = 0;
  mutable Index pass_ = 0;
  mutable Index end_of_pass_ = 0;
};

}  // namespace

Fetching::Fetching(std::shared_ptr<FetchQueue> queue, const ReadContext& job)
    : queue_(std::move(queue)), context_(std::make_shared<ReadContext>(job.pool)) {
  if (job.max_memory < kHuge) queue_->limit_memory(job.max_memory / 2);
}

void Fetching::start_pass(double share, std::optional<Index> max_memory) {
  if (max_memory) queue_->limit_memory(*max_memory);
  context_->cache.reserve(std::nullopt, share < 1 ? 2 : 1);  // Shares come in any order.
  share_ = share;
  ++pass_;
}

SourcePtr fetched_source(ArrayInfo info, const FetchedArray& array, std::size_t advancing_axis,
                         ReadContext& job) {
  if (!job.fetching) job.fetching = std::make_shared<Fetching>(array.queue, job);
  array.queue->note_opened(array.number);
  const auto source = std::make_shared<FetchedSource>(
      info, array.number, array.edges.empty() ? edges_of_strips(info, job.max_memory) : array.edges,
      advancing_axis, job.fetching);
  if (array.is_revisited) source->keep_bands(kHuge);
  constexpr Index kUnnoticed = 4 * kMiB;
  if (const Index bytes = source->piece_bytes(); bytes > std::max(job.max_memory / 8, kUnnoticed)) {
    log::warning("{} has chunks of {}, and reading one may pass --max-memory; {} would do",
                 info.name, format_size(bytes), format_size(8 * bytes));
  }
  return source;
}

}  // namespace gpuproc
