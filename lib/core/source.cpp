#include "core/source.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/thread_pool.hpp"
#include "core/uncached.hpp"

namespace gpuproc {
namespace {

class MemorySource final : public Source {
 public:
  MemorySource(ArrayInfo info, std::shared_ptr<const void> data, Shape strides, ThreadPool* pool)
      : Source(std::move(info)),
        data_(std::move(data)),
        strides_(std::move(strides)),
        pool_(pool) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    require_inside(box);
    if (strides_.empty()) return read_dense(box, Decoder(encoding(), type), out);
    // To the decoder, the space between the elements of a row is padding.
    Encoding spaced = encoding();
    spaced.stride = strides_.back();
    read_strided(box, strides_, Decoder(spaced, type), out);
  }

  [[nodiscard]] std::optional<Order> stored_order() const override {
    if (strides_.empty() || strides_.back() == encoding().stride) return Order::row_major;
    return std::nullopt;
  }

  void read_stored(const Box& box, std::byte* out) const override {
    require_inside(box);
    const Decoder copy(encoding());
    if (strides_.empty()) return read_dense(box, copy, out);
    read_strided(box, strides_, copy, out);
  }

 private:
  void read_dense(const Box& box, const Decoder& decode, std::byte* out) const {
    const Runs runs(shape(), box);
    read_rows({runs.count(), runs.length()}, decode, out,
              [&](Index run) { return runs.offset(run) * decode.stored_size(); });
  }

  void read_strided(const Box& box, const Shape& strides, const Decoder& decode,
                    std::byte* out) const {
    const Index length = box.count.back();
    if (length == 0) return;
    const Index corner =
        std::inner_product(box.start.begin(), box.start.end(), strides.begin(), Index{0});
    read_rows({element_count(box.count) / length, length}, decode, out, [&](Index row) {
      Index offset = corner;
      for (Index axis = length_of(strides) - 2; axis > 0; --axis) {
        offset += row % box.count[axis] * strides[axis];
        row /= box.count[axis];
      }
      return offset + row * strides.front();
    });
  }

  /// offset_of(row) is the byte at which a row starts.
  void read_rows(Extent rows, const Decoder& decode, std::byte* out, const auto& offset_of) const {
    const auto* data = static_cast<const std::byte*>(data_.get());
    const Index row_bytes = rows.columns * decode.stored_size();
    // The hardware does not foresee the jumps between short rows.
    constexpr Index kRowsAhead = 12;
    const bool prefetches = row_bytes > 0 && row_bytes <= kKiB;
    const bool is_uploaded = !prefetches && decode.is_copy() && UploadArea::any_holds(out);
    const auto read_some = [&](Range elements) {
      Index row = elements.begin / rows.columns;
      for (Index done = elements.begin; done < elements.end; ++row) {
        if (prefetches && row + kRowsAhead < rows.rows) {
          const std::byte* ahead = data + offset_of(row + kRowsAhead);
          for (Index byte = 0; byte < row_bytes; byte += 64) __builtin_prefetch(ahead + byte);
          __builtin_prefetch(ahead + row_bytes - 1);
        }
        const Index column = done - row * rows.columns;
        const Index count = std::min(rows.columns - column, elements.end - done);
        const std::byte* from = data + offset_of(row) + column * decode.stored_size();
        std::byte* to = out + done * decode.decoded_size();
        is_uploaded ? copy_past_caches(to, from, count * decode.stored_size())
                    : decode(from, count, to);
        done += count;
      }
    };
    if (rows.columns == 0) return;
    const Index count = rows.rows * rows.columns;
    const Index grain = 128 * kKiB / decode.decoded_size();
    if (pool_ == nullptr || count <= 4 * grain) return read_some({0, count});
    pool_->for_each_piece(count, grain, read_some);
  }

  std::shared_ptr<const void> data_;
  Shape strides_;
  ThreadPool* pool_;
};

}  // namespace

void Source::read_stored(const Box& /*box*/, std::byte* /*out*/) const {
  throw InternalError("{} cannot be read as it is stored", name());
}

bool Source::is_on(const Device& device) const {
  const std::optional<DeviceBox> whole = on_device(whole_box(shape()));
  return whole && whole->device == &device;
}

void Source::require_inside(const Box& box) const {
  for (std::size_t axis = 0; axis < shape().size(); ++axis) {
    if (box.start[axis] < 0 || box.start[axis] + box.count[axis] > shape()[axis]) {
      throw InternalError("{}: a read leaves the array", name());
    }
  }
}

void read_flat(const Source& source, Range flat, ElementType type, std::byte* out) {
  for_each_box(source.shape(), flat, [&](const Box& box, Index before) {
    source.read(box, type, out + before * size_of(type));
  });
}

void for_each_value(const Source& source, const std::function<void(double)>& visit) {
  constexpr Index kPiece = 4096;
  const Range all{0, element_count(source.shape())};
  std::vector<double> values;
  for (Index i = 0; i < divide_up(all.size(), kPiece); ++i) {
    const Range some = piece(all, kPiece, i);
    values.resize(some.size());
    read_flat(source, some, values.data());
    for (const double value : values) visit(value);
  }
}

bool is_vector(const Shape& shape) {
  return shape.size() <= 1 || (shape.size() == 2 && (shape[0] == 1 || shape[1] == 1));
}

std::vector<double> read_real_vector(const Source& source, Index limit) {
  if (!is_vector(source.shape()) || source.encoding().is_complex()) {
    throw InputError("{} is {} of shape {}, but must be a real vector", source.name(),
                     to_string(source.encoding()), to_string(source.shape()));
  }
  if (element_count(source.shape()) > limit) {
    throw InputError("{} has {} values; the limit is {}", source.name(),
                     element_count(source.shape()), limit);
  }
  return read_all<double>(source);
}

SourcePtr memory_source(ArrayInfo info, std::shared_ptr<const void> data, Shape strides,
                        ThreadPool* pool) {
  return std::make_shared<MemorySource>(std::move(info), std::move(data), std::move(strides), pool);
}

}  // namespace gpuproc
