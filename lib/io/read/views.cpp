#include "io/read/views.hpp"

#include <cstring>

#include "core/error.hpp"
#include "io/read/boxes.hpp"

namespace gpuproc {
namespace {

/// Elements that a view holds at once beside its caller's buffer.
constexpr Index kSlab = 512 * kKiB;

using Buffer = std::unique_ptr<std::byte[]>;

Buffer read_slab(const Source& source, const Box& slab, ElementType type) {
  Buffer values =
      std::make_unique_for_overwrite<std::byte[]>(element_count(slab.count) * size_of(type));
  source.read(slab, type, values.get());
  return values;
}

Shape with_last(Shape shape, Index last) {
  shape.push_back(last);
  return shape;
}

Shape without_last(const Shape& shape) { return {shape.begin(), shape.end() - 1}; }

Encoding complex_encoding(Scalar scalar, bool swapped) {
  return {scalar, swapped, 2 * size_of(scalar), 0, size_of(scalar)};
}

ElementType component_of(ElementType type) {
  if (!is_complex(type)) throw InternalError("complex values cannot be read as real ones");
  return floating_type(false, is_single_precision(type));
}

void store(double value, ElementType type, std::byte* out) {
  const Complex64 single{static_cast<float>(value), 0};
  const Complex128 twice{value, 0};
  std::memcpy(out, is_single_precision(type) ? static_cast<const void*>(&single) : &twice,
              size_of(type));
}

template <Index kSize>
void copy_strided(const std::byte* from, Index from_step, std::byte* to, Index to_step,
                  Index count) {
  for (Index i = 0; i < count; ++i) {
    std::memcpy(to + i * to_step * kSize, from + i * from_step * kSize, kSize);
  }
}

/// Steps count elements of `type`.
void copy_strided(ElementType type, const std::byte* from, Index from_step, std::byte* to,
                  Index to_step, Index count) {
  const auto copy = size_of(type) == 4   ? copy_strided<4>
                    : size_of(type) == 8 ? copy_strided<8>
                                         : copy_strided<16>;
  copy(from, from_step, to, to_step, count);
}

class Derived : public Source {
 public:
  Derived(const SourcePtr& base, Shape shape, Encoding encoding)
      : Source({base->name(), std::move(shape), encoding}), base_(base) {}

  void prefetch() const override { base_->prefetch(); }
  void will_read(double share) const override { base_->will_read(share); }

 protected:
  SourcePtr base_;
};

class Transposed final : public Derived {
 public:
  Transposed(const SourcePtr& stored, Index band_rows, ThreadPool& pool)
      : Derived(stored, reversed(stored->shape()), stored->encoding()),
        step_(round_up(kTile, band_rows)),
        pool_(pool) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    const Box stored = reversed(box);
    const auto is_long = [](Index count) { return count > 1; };
    if (std::count_if(box.count.begin(), box.count.end(), is_long) <= 1) {
      return base_->read(stored, type, out);
    }
    // Values that need no decoding are turned in small slabs, each within one thread's cache.
    const bool is_plain = base_->stored_order().has_value();
    std::vector<Box> slabs;
    Box band = stored;
    const Index end = box.start[0] + box.count[0];
    for (Index row = box.start[0]; row < end; row += band.count.back()) {
      band.start.back() = row;
      band.count.back() = std::min(end, round_up(row + 1, step_)) - row;
      for_each_slab(band, is_plain ? kSlab / 64 : kSlab,
                    [&](const Box& slab, Index /*before*/) { slabs.push_back(slab); });
    }
    pool_.for_each_on_workers(length_of(slabs), is_plain ? pool_.threads() : 1, [&](Index i, int) {
      place(slabs[i], read_slab(*base_, slabs[i], type).get(), stored, type, out);
    });
  }

  [[nodiscard]] std::optional<Order> stored_order() const override {
    const std::optional<Order> order = base_->stored_order();
    if (!order) return order;
    return order == Order::row_major ? Order::column_major : Order::row_major;
  }
  void read_stored(const Box& box, std::byte* out) const override {
    base_->read_stored(reversed(box), out);
  }

  [[nodiscard]] std::optional<DeviceBox> on_device(const Box& box) const override {
    std::optional<DeviceBox> there = base_->on_device(reversed(box));
    if (!there) return there;
    there->count = box.count;
    there->strides = reversed(there->strides);
    return there;
  }

 private:
  static constexpr Index kTile = 64;

  /// `slab` is a part of `whole`; `out` holds `whole` with its first axis the fastest.
  void place(const Box& slab, const std::byte* values, const Box& whole, ElementType type,
             std::byte* out) const {
    const Index height = slab.count[0];
    const Index width = element_count(slab.count) / height;
    std::vector<Index> strides{1};
    for (const Index count : whole.count) strides.push_back(strides.back() * count);
    const Index grain = kTile * divide_up(8 * kKiB, kTile * width);
    pool_.for_each_piece(height, grain, [&](Range rows) {
      for (Index column = 0; column < width; ++column) {
        Index to = rows.begin + slab.start[0] - whole.start[0];
        Index rest = column;
        for (std::size_t axis = slab.count.size(); --axis > 0; rest /= slab.count[axis]) {
          to += (rest % slab.count[axis] + slab.start[axis] - whole.start[axis]) * strides[axis];
        }
        copy_strided(type, values + (rows.begin * width + column) * size_of(type), width,
                     out + to * size_of(type), 1, rows.size());
      }
    });
  }

  Index step_;
  ThreadPool& pool_;
};

class PairsAsComplex final : public Derived {
 public:
  explicit PairsAsComplex(const SourcePtr& pairs)
      : Derived(pairs, without_last(pairs->shape()),
                complex_encoding(pairs->encoding().scalar, pairs->encoding().swapped)) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    base_->read({with_last(box.start, 0), with_last(box.count, 2)}, component_of(type), out);
  }

  [[nodiscard]] std::optional<Order> stored_order() const override {
    const bool adjacent = base_->stored_order() == Order::row_major &&
                          2 * base_->encoding().stride == encoding().stride;
    return adjacent ? std::optional(Order::row_major) : std::nullopt;
  }
  void read_stored(const Box& box, std::byte* out) const override {
    base_->read_stored({with_last(box.start, 0), with_last(box.count, 2)}, out);
  }

  [[nodiscard]] std::optional<DeviceBox> on_device(const Box& box) const override {
    const auto pairs = base_->on_device({with_last(box.start, 0), with_last(box.count, 2)});
    if (!pairs || pairs->strides.back() != size_of(encoding().scalar)) return std::nullopt;
    return DeviceBox{pairs->device, pairs->first, box.count, without_last(pairs->strides),
                     encoding()};
  }
};

class ComplexAsPairs final : public Derived {
 public:
  explicit ComplexAsPairs(const SourcePtr& complex)
      : Derived(complex, with_last(complex->shape(), 2),
                {complex->encoding().scalar, complex->encoding().swapped,
                 size_of(complex->encoding().scalar)}) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    const Index parts = box.count.back();
    const Box pairs{without_last(box.start), without_last(box.count)};
    for_each_slab(pairs, kSlab, [&](const Box& slab, Index before) {
      const Buffer values = read_slab(*base_, slab, ElementType::complex128);
      Encoding part = native_encoding(ElementType::float64);
      part.stride = parts == 2 ? 8 : 16;
      part.real_offset = 8 * box.start.back();
      Decoder(part, type)(values.get(), element_count(slab.count) * parts,
                          out + before * parts * size_of(type));
    });
  }
};

class ComplexOfParts final : public Source {
 public:
  ComplexOfParts(ArrayInfo info, SourcePtr real, SourcePtr imaginary)
      : Source(std::move(info)), parts_{std::move(real), std::move(imaginary)} {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    const ElementType real = component_of(type);
    for_each_slab(box, kSlab, [&](const Box& slab, Index before) {
      for (Index part = 0; part < 2; ++part) {
        copy_strided(real, read_slab(*parts_[part], slab, real).get(), 1,
                     out + (2 * before + part) * size_of(real), 2, element_count(slab.count));
      }
    });
  }

  void prefetch() const override {
    for (const SourcePtr& part : parts_) part->prefetch();
  }

  void will_read(double share) const override {
    for (const SourcePtr& part : parts_) part->will_read(share);
  }

 private:
  std::vector<SourcePtr> parts_;
};

class RangeSource final : public Source {
 public:
  RangeSource(ArrayInfo info, double first, double step, double limit)
      : Source(std::move(info)), first_(first), step_(step), limit_(limit) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    for (Index i = 0; i < element_count(box.count); ++i) {
      const double value = first_ + static_cast<double>(box.start[1] + i) * step_;
      // Rounding may carry the last value past the limit; Octave holds it back.
      store((value - limit_) * step_ > 0 ? limit_ : value, type, out + i * size_of(type));
    }
  }

 private:
  double first_;
  double step_;
  double limit_;
};

}  // namespace

SourcePtr transposed(SourcePtr stored, Index band_rows, ThreadPool& pool) {
  if (stored->shape().size() < 2) return stored;
  return std::make_shared<Transposed>(stored, band_rows, pool);
}

bool ends_in_pairs(const Source& source) {
  return !source.encoding().is_complex() && source.shape().size() > 1 && source.shape().back() == 2;
}

SourcePtr pairs_as_complex(const SourcePtr& pairs) {
  return std::make_shared<PairsAsComplex>(pairs);
}

SourcePtr complex_as_pairs(const SourcePtr& complex) {
  return std::make_shared<ComplexAsPairs>(complex);
}

SourcePtr complex_of_parts(SourcePtr real, SourcePtr imaginary) {
  const Encoding& a = real->encoding();
  const Encoding& b = imaginary->encoding();
  if (a.is_complex() || b.is_complex() || real->shape() != imaginary->shape()) {
    throw InputError("I and Q must be real and of one shape, but {} is {} {} and {} is {} {}",
                     real->name(), to_string(a), to_string(real->shape()), imaginary->name(),
                     to_string(b), to_string(imaginary->shape()));
  }
  ArrayInfo info{real->name() + "," + imaginary->name(), real->shape(),
                 complex_encoding(a.scalar == b.scalar ? a.scalar : Scalar::float64, false)};
  return std::make_shared<ComplexOfParts>(std::move(info), std::move(real), std::move(imaginary));
}

SourcePtr range_source(std::string name, double first, double step, double limit, Index count) {
  ArrayInfo info{std::move(name), {1, count}, native_encoding(ElementType::float64)};
  return std::make_shared<RangeSource>(std::move(info), first, step, limit);
}

}  // namespace gpuproc
