#include "io/read/packed_values.hpp"

#include "io/read/boxes.hpp"

namespace gpuproc {
namespace {

Encoding encoding_after(const Encoding& stored, const Packed& packed) {
  return packed.is_scaled() ? native_encoding(floating_type(stored.is_complex(), false)) : stored;
}

class Unpacked final : public Source {
 public:
  Unpacked(const SourcePtr& stored, const Packed& packed)
      : Source({stored->name(), stored->shape(), encoding_after(stored->encoding(), packed)}),
        stored_(stored),
        packed_(packed),
        parts_(stored->encoding().is_complex() ? 2 : 1),
        wrap_(packed.is_unsigned
                  ? std::ldexp(1, static_cast<int>(8 * size_of(stored->encoding().scalar)))
                  : 0) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    // Markers are compared exactly, so single precision serves only where it holds every value.
    const Scalar scalar = encoding().scalar;
    const bool fits_single = size_of(scalar) <= 2 || scalar == Scalar::float32;
    if (fits_single && type == floating_type(parts_ == 2, true)) {
      stored_->read(box, type, out);
      return unpack(reinterpret_cast<float*>(out), element_count(box.count));
    }
    const ElementType exact = floating_type(parts_ == 2, false);
    const Decoder decode(native_encoding(exact), type);
    std::vector<double> values;
    for_each_slab(box, 512 * kKiB, [&](const Box& slab, Index before) {
      const Index count = element_count(slab.count);
      values.resize(count * parts_);
      stored_->read(slab, exact, reinterpret_cast<std::byte*>(values.data()));
      unpack(values.data(), count);
      decode(reinterpret_cast<const std::byte*>(values.data()), count,
             out + before * size_of(type));
    });
  }

  void prefetch() const override { stored_->prefetch(); }
  void will_read(double share) const override { stored_->will_read(share); }

 private:
  /// One rule a loop, so that the loops vectorise.
  template <class Real>
  void unpack(Real* values, Index count) const {
    constexpr Real kNan = NAN;
    const auto for_each = [values, end = values + count * parts_](const auto& rule) {
      std::transform(values, end, values, rule);
    };
    if (packed_.is_unsigned) {
      for_each([wrap = static_cast<Real>(wrap_)](Real x) { return x < 0 ? x + wrap : x; });
    }
    for (const double marker : packed_.missing) {
      for_each([same = static_cast<Real>(marker)](Real x) { return x == same ? kNan : x; });
    }
    if (const double least = packed_.least, most = packed_.most;
        least > -HUGE_VAL || most < HUGE_VAL) {
      for_each([=](Real x) { return x < least || x > most ? kNan : x; });
    }
    if (const std::optional<Complex128> marker = packed_.missing_complex) {
      for (Real* value = values; value != values + 2 * count; value += 2) {
        if (value[0] == marker->re && value[1] == marker->im) value[0] = value[1] = kNan;
      }
    }
    if (packed_.is_scaled()) {
      for_each([this](Real x) { return static_cast<Real>(x * packed_.scale + packed_.offset); });
    }
  }

  SourcePtr stored_;
  Packed packed_;
  Index parts_;
  double wrap_;
};

}  // namespace

void Packed::add_missing(double marker, const Encoding& encoding) {
  if (std::isnan(marker)) return;
  // One component of zero is an ordinary value.
  if (marker == 0 && encoding.is_complex()) {
    missing_complex = Complex128{0, 0};
  } else {
    missing.push_back(marker);
  }
}

SourcePtr unpacked(const SourcePtr& stored, const Packed& packed) {
  const bool changes = packed.is_unsigned || !packed.missing.empty() || packed.least > -HUGE_VAL ||
                       packed.most < HUGE_VAL || packed.missing_complex || packed.is_scaled();
  return changes ? std::make_shared<Unpacked>(stored, packed) : stored;
}

}  // namespace gpuproc
