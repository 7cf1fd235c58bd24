#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/encoding.hpp"
#include "core/shape.hpp"

namespace gpuproc {

class Device;
class ThreadPool;

struct ArrayInfo {
  std::string name;  ///< The array's name, for messages: "scene.h5:/HH".
  Shape shape;
  Encoding encoding;
};

/// Which axis of a dense array changes fastest: the last, or the first.
enum class Order { row_major, column_major };

/// A box of an array, where it lies in a device's memory. Its numbers are aligned and in this
/// machine's byte order, and the parts of a complex one follow each other. None is float16.
struct DeviceBox {
  const Device* device = nullptr;
  const std::byte* first = nullptr;
  Shape count;
  Shape strides;  ///< In bytes.
  Encoding encoding;
};

/// An input array, wherever and however it is stored. Safe to read from several threads at once.
class Source {
 public:
  explicit Source(ArrayInfo info) : info_(std::move(info)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] const std::string& name() const { return info_.name; }
  [[nodiscard]] const Shape& shape() const { return info_.shape; }
  [[nodiscard]] const Encoding& encoding() const { return info_.encoding; }

  /// Fills `out` with `box`, which lies inside the array, converted to the floating `type`.
  /// Throws InputError rather than deliver a value that the file does not hold.
  virtual void read(const Box& box, ElementType type, std::byte* out) const = 0;

  /// The order in which read_stored() gives values; unset if they need more than a change of type,
  /// so that only read() can give them.
  [[nodiscard]] virtual std::optional<Order> stored_order() const { return std::nullopt; }
  /// Fills `out` with `box` in encoding() and stored_order(), for a device to convert.
  virtual void read_stored(const Box& box, std::byte* out) const;

  /// Unset unless a device has the values as read() would give them, but for their type.
  [[nodiscard]] virtual std::optional<DeviceBox> on_device(const Box& /*box*/) const {
    return std::nullopt;
  }
  [[nodiscard]] bool is_on(const Device& device) const;

  /// A hint that reading starts soon.
  virtual void prefetch() const {}

  /// Says what share of the elements, 0 to 1, the job will read. Throws InputError if that is
  /// bound to include too much that was never written.
  virtual void will_read(double /*share*/) const {}

 protected:
  void require_inside(const Box& box) const;

 private:
  ArrayInfo info_;
};

using SourcePtr = std::shared_ptr<const Source>;

/// Reads the row-major elements `flat`, whatever the rank.
void read_flat(const Source& source, Range flat, ElementType type, std::byte* out);

template <class T>
void read_flat(const Source& source, Range flat, T* out) {
  read_flat(source, flat, element_type_of<T>(), reinterpret_cast<std::byte*>(out));
}

template <class T>
void read_box(const Source& source, const Box& box, T* out) {
  source.read(box, element_type_of<T>(), reinterpret_cast<std::byte*>(out));
}

template <class T>
[[nodiscard]] std::vector<T> read_all(const Source& source) {
  std::vector<T> values(element_count(source.shape()));
  read_flat(source, {0, length_of(values)}, values.data());
  return values;
}

/// Reads all of a real array in bounded memory, and calls `visit` with each value in order.
void for_each_value(const Source& source, const std::function<void(double)>& visit);

/// True for (N), (N, 1) and (1, N), and for a scalar.
[[nodiscard]] bool is_vector(const Shape& shape);

/// The values of a real vector of at most `limit` elements; InputError for anything else.
[[nodiscard]] std::vector<double> read_real_vector(const Source& source, Index limit);

/// A Source over memory that `data` keeps alive. `strides` are the bytes from one index to the
/// next along each axis; without them the array is dense and row-major. With a `pool`, large boxes
/// are read in parallel.
[[nodiscard]] SourcePtr memory_source(ArrayInfo info, std::shared_ptr<const void> data,
                                      Shape strides = {}, ThreadPool* pool = nullptr);

template <class T>
[[nodiscard]] SourcePtr memory_source(std::string name, Shape shape, std::vector<T> values) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return memory_source({std::move(name), std::move(shape), native_encoding(element_type_of<T>())},
                       {owner, owner->data()});
}

}  // namespace gpuproc
