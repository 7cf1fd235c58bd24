#include "io/raw_source.hpp"

#include <fcntl.h>

namespace gpuproc {
namespace {

/// Small enough that a piece is still in cache when it is converted.
constexpr Index kPieceBytes = 256 * kKiB;

class RawSource final : public Source {
 public:
  RawSource(ArrayInfo info, std::shared_ptr<const PosixFile> file, Index offset, ThreadPool& pool)
      : Source(std::move(info)), file_(std::move(file)), offset_(offset), pool_(pool) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    const Decoder decode(encoding(), type);
    const Runs runs(shape(), box);
    const Index grain = std::max<Index>(1, kPieceBytes / decode.stored_size());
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

  void prefetch() const override {
    const Index bytes = capped_product(element_count(shape()), encoding().stride);
    posix_fadvise(file_->descriptor(), offset_, std::min(bytes, 64 * kMiB), POSIX_FADV_WILLNEED);
  }

 private:
  void read_stretch(Index first, Index count, const Decoder& decode, std::byte* out) const {
    const Index position = offset_ + first * decode.stored_size();
    const Index bytes = count * decode.stored_size();
    if (decode.is_copy()) {
      file_->read(position, bytes, out);
      return;
    }
    thread_local std::vector<std::byte> stored;
    if (length_of(stored) < bytes) stored.resize(bytes);
    file_->read(position, bytes, stored.data());
    decode(stored.data(), count, out);
  }

  std::shared_ptr<const PosixFile> file_;
  Index offset_;
  ThreadPool& pool_;
};

}  // namespace

SourcePtr raw_source(ArrayInfo info, std::shared_ptr<const PosixFile> file, Index offset,
                     ThreadPool& pool) {
  return std::make_shared<RawSource>(std::move(info), std::move(file), offset, pool);
}

}  // namespace gpuproc
