#include "io/read/raw_source.hpp"

#include <fcntl.h>

#include <cstring>

namespace gpuproc {
namespace {

/// Small enough that a piece is still in cache when it is converted.
constexpr Index kPieceBytes = 256 * kKiB;
constexpr Index kLastValues = 1024;

/// A read costs as much as copying this many bytes.
constexpr Index kWidestGap = 4 * kKiB;

class RawSource final : public Source {
 public:
  RawSource(ArrayInfo info, std::vector<FileExtent> extents, ThreadPool& pool)
      : Source(std::move(info)), extents_(std::move(extents)), pool_(pool) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    read_with(Decoder(encoding(), type), box, out);
  }

  [[nodiscard]] std::optional<Order> stored_order() const override { return Order::row_major; }
  void read_stored(const Box& box, std::byte* out) const override {
    read_with(Decoder(encoding()), box, out);
  }

  void prefetch() const override {
    const FileExtent& first = extents_.front();
    posix_fadvise(first.file->descriptor(), first.offset, std::min(first.bytes, 64 * kMiB),
                  POSIX_FADV_WILLNEED);
  }

 private:
  void read_with(const Decoder& decode, const Box& box, std::byte* out) const {
    const Runs runs(shape(), box);
    const Index grain =
        std::max<Index>(1, kPieceBytes / std::max(decode.stored_size(), decode.decoded_size()));
    if (runs.count() > 1 &&
        (runs.offset(1) - runs.offset(0)) * decode.stored_size() <= kWidestGap) {
      pool_.for_each_piece(runs.count(), divide_up(grain, runs.length()),
                           [&](Range some) { read_close_runs(runs, some, decode, out); });
      return;
    }
    pool_.for_each_piece(runs.count() * runs.length(), grain, [&](Range elements) {
      for (Index done = elements.begin; done < elements.end;) {
        const Index into_run = done % runs.length();
        const Index count = std::min(runs.length() - into_run, elements.end - done);
        read_stretch(runs.offset(done / runs.length()) + into_run, count, decode,
                     out + done * decode.decoded_size());
        done += count;
      }
    });
  }

  /// Short runs, such as the samples of one channel among several, are read together with what
  /// lies between them.
  void read_close_runs(const Runs& runs, Range some, const Decoder& decode, std::byte* out) const {
    const Index size = decode.stored_size();
    const Index run_bytes = runs.length() * size;
    std::vector<std::byte> span;
    std::vector<Index> starts;
    for (Index run = some.begin; run < some.end; run += length_of(starts)) {
      starts.assign(1, runs.offset(run) * size);
      while (run + length_of(starts) < some.end) {
        const Index next = runs.offset(run + length_of(starts)) * size;
        if (next - starts.back() > kWidestGap || next - starts.front() > kPieceBytes) break;
        starts.push_back(next);
      }
      span.resize(starts.back() + run_bytes - starts.front());
      read_extents(extents_, starts.front(), length_of(span), span.data());
      for (Index i = 1; i < length_of(starts); ++i) {
        std::memmove(&span[i * run_bytes], &span[starts[i] - starts.front()], run_bytes);
      }
      decode(span.data(), length_of(starts) * runs.length(),
             out + run * runs.length() * decode.decoded_size());
    }
  }

  void read_stretch(Index first, Index count, const Decoder& decode, std::byte* out) const {
    const Index position = first * decode.stored_size();
    const Index bytes = count * decode.stored_size();
    if (decode.is_copy()) {
      read_extents(extents_, position, bytes, out);
      return;
    }
    thread_local std::vector<std::byte> stored;
    if (length_of(stored) < bytes) stored.resize(bytes);
    const Index room = count * decode.decoded_size();
    if (bytes >= room) {
      read_extents(extents_, position, bytes, stored.data());
      decode(stored.data(), count, out);
      return;
    }
    // Bringing `out` into this core's cache costs more than converting, so narrow values are read
    // into its end, which brings in that part on the way, and widened from the front.
    std::byte* narrow = out + room - bytes;
    read_extents(extents_, position, bytes, narrow);
    Index done = 0;
    while (count - done > kLastValues) {
      // Widen as many values as fit in `out` without overwriting the stored ones that are left.
      const std::byte* from = narrow + done * decode.stored_size();
      std::byte* to = out + done * decode.decoded_size();
      const Index some = (from - to) / decode.decoded_size();
      if (some == 0) break;
      decode(from, some, to);
      done += some;
    }
    std::copy(narrow + done * decode.stored_size(), out + room, stored.data());
    decode(stored.data(), count - done, out + done * decode.decoded_size());
  }

  std::vector<FileExtent> extents_;
  ThreadPool& pool_;
};

}  // namespace

SourcePtr raw_source(ArrayInfo info, std::shared_ptr<const PosixFile> file, Index offset,
                     ThreadPool& pool) {
  const Index bytes = capped_product(element_count(info.shape), info.encoding.stride);
  return raw_source(std::move(info), {{std::move(file), offset, bytes}}, pool);
}

SourcePtr raw_source(ArrayInfo info, std::vector<FileExtent> extents, ThreadPool& pool) {
  return std::make_shared<RawSource>(std::move(info), std::move(extents), pool);
}

void read_extents(const std::vector<FileExtent>& extents, Index position, Index bytes,
                  std::byte* out) {
  Index begin = 0;
  for (const FileExtent& extent : extents) {
    if (begin >= position + bytes) return;
    const Range part = intersect({position, position + bytes}, {begin, begin + extent.bytes});
    if (!part.empty()) {
      extent.file->read(extent.offset + part.begin - begin, part.size(),
                        out + (part.begin - position));
    }
    begin += extent.bytes;
  }
}

}  // namespace gpuproc
