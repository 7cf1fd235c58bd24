#pragma once

#include <H5Cpp.h>

#include <memory>
#include <mutex>
#include <string>

#include "core/error.hpp"
#include "core/shape.hpp"

/// The edge between HDF5 and the rest of the program.
namespace gpuproc::hdf5 {

/// A recursive mutex that knows whether this thread holds it.
struct LibraryMutex {
  static void lock();
  static void unlock();
};

/// Held for every call into the library, which is often built without thread safety.
[[nodiscard]] std::unique_lock<LibraryMutex> lock_library();

/// The innermost cause of the last failure. H5::Exception only names the call that failed.
[[nodiscard]] std::string last_cause(const H5::Exception& exception);

/// Runs `calls` under the lock, and turns the library's failures into "context: cause".
template <class Calls>
auto guarded(Fault fault, const std::string& context, const Calls& calls) {
  const auto lock = lock_library();
  try {
    return calls();
  } catch (const H5::Exception& exception) {
    throw Error(fault, context + ": " + last_cause(exception));
  }
}

/// Checks the status of a call to the parts of the C interface that the C++ one lacks. Use it
/// inside guarded().
template <class Status>
Status check(Status status) {
  if (status < 0) throw H5::Exception("", "the HDF5 library failed");
  return status;
}

/// Owns an identifier from the C interface; throws, as check() does, if the call failed.
class Id {
 public:
  explicit Id(hid_t id) : id_(check(id)) {}
  Id(Id&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Id& operator=(Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Id();

  hid_t operator*() const { return id_; }

 private:
  hid_t id_;
};

/// Fetches a text by a call get(buffer, size) that returns the text's length.
template <class Get>
[[nodiscard]] std::string text_from(const Get& get) {
  std::string text(check(get(nullptr, 0)), '\0');
  check(get(text.data(), text.size() + 1));
  return text;
}

struct CloseUnderLock {
  void operator()(H5::IdComponent* object) const noexcept {
    const auto lock = lock_library();
    delete object;
  }
};

/// An HDF5 object that outlives the guarded() call that made it.
template <class Object>
using Held = std::unique_ptr<Object, CloseUnderLock>;

template <class Object>
[[nodiscard]] Held<Object> hold(const Object& object) {
  return Held<Object>(new Object(object));
}

[[nodiscard]] H5::DataSpace make_space(const Shape& shape);
[[nodiscard]] Shape shape_of(const H5::DataSpace& space);
[[nodiscard]] Shape shape_of(hid_t space);
void select_in(H5::DataSpace& space, const Box& box, H5S_seloper_t computation = H5S_SELECT_SET);
/// The dataset's space with `box` selected.
[[nodiscard]] H5::DataSpace select(const H5::DataSet& dataset, const Box& box);

}  // namespace gpuproc::hdf5
