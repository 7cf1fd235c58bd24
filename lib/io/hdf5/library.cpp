#include "io/hdf5/library.hpp"

#include "core/forks.hpp"
#include "io/container.hpp"
#include "io/stall_watch.hpp"

namespace gpuproc::hdf5 {
namespace {

// The count below makes it recursive.
std::mutex library_mutex;
[[maybe_unused]] const bool library_mutex_survives_forks = keep_free_across_forks(library_mutex);
thread_local int lock_depth = 0;
thread_local std::string cause;

/// Notes the cause at once: closing objects while the stack unwinds would clear it.
herr_t note_cause(hid_t stack, void* /*unused*/) {
  const auto innermost = [](unsigned depth, const H5E_error2_t* error, void* /*unused*/) -> herr_t {
    if (depth == 0 && error->desc != nullptr) cause = error->desc;
    return 0;
  };
  return H5Ewalk2(stack, H5E_WALK_UPWARD, innermost, nullptr);
}

std::vector<hsize_t> to_sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace

void LibraryMutex::lock() {
  if (lock_depth == 0) library_mutex.lock();
  StallWatch::note(++lock_depth > 0);
}

void LibraryMutex::unlock() {
  StallWatch::note(--lock_depth > 0);
  if (lock_depth == 0) library_mutex.unlock();
}

std::unique_lock<LibraryMutex> lock_library() {
  static LibraryMutex mutex;
  std::unique_lock lock(mutex);
  // Thread-safe builds keep an error handler for each thread.
  [[maybe_unused]] thread_local const herr_t installed =
      H5Eset_auto2(H5E_DEFAULT, note_cause, nullptr);
  return lock;
}

std::string last_cause(const H5::Exception& exception) {
  std::string text = cause.empty() ? exception.getDetailMsg() : std::exchange(cause, {});
  // A failed read or write comes with the time, addresses and sizes; the system's words suffice.
  constexpr std::string_view kMark = "error message = '";
  const std::size_t mark = text.rfind(kMark);
  if (mark == std::string::npos || text.find("lock") < text.find(',')) return text;
  const std::size_t start = mark + kMark.size();
  return text.substr(start, text.find('\'', start) - start);
}

Id::~Id() {
  if (id_ < 0) return;
  const auto lock = lock_library();
  H5Idec_ref(id_);
}

H5::DataSpace make_space(const Shape& shape) {
  return {static_cast<int>(shape.size()), to_sizes(shape).data()};
}

Shape shape_of(const H5::DataSpace& space) { return shape_of(space.getId()); }

Shape shape_of(hid_t space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  Shape shape;
  for (const hsize_t size : sizes)
    shape.push_back(static_cast<Index>(std::min<hsize_t>(size, kHuge)));
  return shape;
}

void select_in(H5::DataSpace& space, const Box& box, H5S_seloper_t computation) {
  if (box.count.empty()) return;
  space.selectHyperslab(computation, to_sizes(box.count).data(), to_sizes(box.start).data());
}

H5::DataSpace select(const H5::DataSet& dataset, const Box& box) {
  H5::DataSpace space = dataset.getSpace();
  select_in(space, box);
  return space;
}

}  // namespace gpuproc::hdf5

bool gpuproc::is_inside_hdf5() noexcept { return hdf5::lock_depth > 0; }
