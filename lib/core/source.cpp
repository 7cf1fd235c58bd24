#include "core/source.hpp"

#include "core/error.hpp"
#include "core/thread_pool.hpp"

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
  void require_inside(const Box& box) const {
    for (std::size_t axis = 0; axis < shape().size(); ++axis) {
      if (box.start[axis] < 0 || box.start[axis] + box.count[axis] > shape()[axis]) {
        throw InternalError("{}: a read leaves the array", name());
      }
    }
  }

  void read_dense(const Box& box, const Decoder& decode, std::byte* out) const {
    const Runs runs(shape(), box);
    read_rows({runs.count(), runs.length()}, decode, out,
              [&](Index run) { return runs.offset(run) * decode.stored_size(); });
  }

  void read_strided(const Box& box, const Shape& strides, const Decoder& decode,
                    std::byte* out) const {
    const Index length = box.count.back();
    if (length == 0) return;
    read_rows({element_count(box.count) / length, length}, decode, out, [&](Index row) {
      Index offset = 0;
      for (Index axis = length_of(strides) - 1, rest = row * length; axis >= 0; --axis) {
        offset += (box.start[axis] + rest % box.count[axis]) * strides[axis];
        rest /= box.count[axis];
      }
      return offset;
    });
  }

  /// offset_of(row) is the byte at which a row starts.
  void read_rows(Extent rows, const Decoder& decode, std::byte* out, const auto& offset_of) const {
    const auto read_some = [&](Range elements) {
      for (Index done = elements.begin; done < elements.end;) {
        const Index column = done % rows.columns;
        const Index count = std::min(rows.columns - column, elements.end - done);
        decode(static_cast<const std::byte*>(data_.get()) + offset_of(done / rows.columns) +
                   column * decode.stored_size(),
               count, out + done * decode.decoded_size());
        done += count;
      }
    };
    const Index count = rows.rows * rows.columns;
    const Index grain = 256 * kKiB / decode.decoded_size();
    if (pool_ == nullptr || count <= 2 * grain) return read_some({0, count});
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
