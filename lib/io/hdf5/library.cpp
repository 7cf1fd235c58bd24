#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {
namespace {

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

std::unique_lock<std::recursive_mutex> lock_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  // Thread-safe builds keep an error handler for each thread.
  [[maybe_unused]] thread_local const herr_t installed =
      H5Eset_auto2(H5E_DEFAULT, note_cause, nullptr);
  return lock;
}

std::string last_cause(const H5::Exception& exception) {
  return cause.empty() ? exception.getDetailMsg() : std::exchange(cause, {});
}

H5::DataSpace make_space(const Shape& shape) {
  return {static_cast<int>(shape.size()), to_sizes(shape).data()};
}

Shape shape_of(const H5::DataSpace& space) {
  if (space.getSimpleExtentType() == H5S_NULL) return {0};
  std::vector<hsize_t> sizes(space.getSimpleExtentNdims());
  space.getSimpleExtentDims(sizes.data());
  Shape shape;
  for (const hsize_t size : sizes)
    shape.push_back(static_cast<Index>(std::min<hsize_t>(size, kHuge)));
  return shape;
}

H5::DataSpace select(const H5::DataSet& dataset, const Box& box) {
  H5::DataSpace space = dataset.getSpace();
  if (!box.count.empty()) {
    space.selectHyperslab(H5S_SELECT_SET, to_sizes(box.count).data(), to_sizes(box.start).data());
  }
  return space;
}

}  // namespace gpuproc::hdf5
