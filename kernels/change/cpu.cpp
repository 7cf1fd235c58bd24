#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/vectorise.hpp"
#include "kernels/change/omnibus.hpp"
#include "kernels/covariance/cpu_tasks.hpp"

/// The search for the dates of changes costs several times as much as the test of all dates, and
/// most pixels pass that test. So a CPU searches only the others, packed into full vectors.
namespace gpuproc::polsar {
namespace {

constexpr int kScreenedLanes = 256;
constexpr int kSearchedLanes = 64;
constexpr Index kColumnsOfTask = 4096;

template <class Elements>
GPUPROC_VECTORISED void screen(const ChangeKernel& shared, Index row, Range columns,
                               std::uint8_t* differ) {
  const ChangeKernel kernel = shared;  // No store of a flag can change a copy.
  Omnibus<Elements, kScreenedLanes>(kernel, row, columns.begin, static_cast<int>(columns.size()))
      .screen(differ);
}

template <class Elements>
GPUPROC_VECTORISED void search(const ChangeKernel& shared, Index row, Range columns) {
  const ChangeKernel kernel = shared;
  Omnibus<Elements, kSearchedLanes>(kernel, row, columns.begin, static_cast<int>(columns.size()))
      .run();
}

using Screen = void (*)(const ChangeKernel&, Index, Range, std::uint8_t*);
using Search = void (*)(const ChangeKernel&, Index, Range);

/// Scattered pixels of one row, which are searched as an image of their own.
class ScatteredPixels {
 public:
  ScatteredPixels(const ChangeKernel& kernel, Index row, Search search)
      : kernel_(kernel), row_(row), first_(row * kernel.size.columns), search_(search) {}

  void add(Index column) {
    columns_[count_++] = column;
    if (count_ == kSearchedLanes) finish();
  }

  /// Searches the pixels that were added, and puts their results in place.
  void finish() {
    if (count_ == 0) return;
    const ChangeKernel dense = gathered();
    search_(dense, 0, {0, count_});
    for (const auto map : kMaps) scatter(dense.*map, kernel_.*map + first_);
    for (Index interval = 0; interval + 1 < kernel_.dates; ++interval) {
      scatter(dense.changed[interval], kernel_.changed[interval] + first_);
      scatter(dense.direction[interval], kernel_.direction[interval] + first_);
    }
    const Index bytes = divide_up(kernel_.dates - 1, kFlagsInByte);
    for (Index byte = 0; kernel_.packed != nullptr && byte < bytes; ++byte) {
      scatter(dense.packed + byte * kSearchedLanes,
              kernel_.packed + (row_ * bytes + byte) * kernel_.size.columns);
    }
    count_ = 0;
  }

 private:
  static constexpr std::array kMaps{&ChangeKernel::p_value, &ChangeKernel::first_change,
                                    &ChangeKernel::last_change, &ChangeKernel::change_count,
                                    &ChangeKernel::largest_step};

  /// The kernel for a dense copy of the pixels.
  ChangeKernel gathered() {
    const Index dates = kernel_.dates;
    const Index planes = elements_of(kernel_.kind) + (kernel_.has_shares ? 1 : 0);
    values_.resize((dates * planes + 1 + kMaps.size()) * kSearchedLanes);
    flags_.resize(3 * dates * kSearchedLanes);
    float* next = values_.data();
    const auto take_plane = [&next] { return std::exchange(next, next + kSearchedLanes); };
    const auto gather = [&](const float* image) {
      float* plane = take_plane();
      for (Index i = 0; i < count_; ++i) plane[i] = image[first_ + columns_[i]];
      return plane;
    };
    ChangeKernel dense = kernel_;
    dense.stack = next;
    dense.date_pitch = planes * kSearchedLanes;
    dense.plane_pitch = kSearchedLanes;
    dense.size = {1, kSearchedLanes};
    for (Index date = 0; date < dates; ++date) {
      for (Index e = 0; e < planes; ++e)
        gather(kernel_.stack + date * kernel_.date_pitch + e * kernel_.plane_pitch);
    }
    if (kernel_.relative_variance != nullptr)
      dense.relative_variance = gather(kernel_.relative_variance);
    for (const auto map : kMaps) dense.*map = take_plane();
    dense.changed = {flags_.data(), kSearchedLanes};
    dense.direction = {dense.changed[dates], kSearchedLanes};
    if (kernel_.packed != nullptr) dense.packed = dense.direction[dates];
    return dense;
  }

  template <class T>
  void scatter(const T* dense, T* __restrict row) const {
    for (Index i = 0; i < count_; ++i) row[columns_[i]] = dense[i];
  }

  const ChangeKernel& kernel_;
  Index row_;
  Index first_;  // The row's first pixel.
  Search search_;
  std::array<Index, kSearchedLanes> columns_{};
  Index count_ = 0;
  std::vector<float> values_;
  std::vector<std::uint8_t> flags_;
};

void test_row(const ChangeKernel& kernel, Index row, Range columns, Screen screen, Search search) {
  std::array<std::uint8_t, kColumnsOfTask> differ{};
  for (Index i = 0; i < divide_up(columns.size(), kScreenedLanes); ++i)
    screen(kernel, row, piece(columns, kScreenedLanes, i), &differ[i * kScreenedLanes]);
  ScatteredPixels scattered(kernel, row, search);
  for (Index i = 0; i < divide_up(columns.size(), kSearchedLanes); ++i) {
    const Range run = piece(columns, kSearchedLanes, i);
    const std::uint8_t* flags = &differ[i * kSearchedLanes];
    // Where most pixels changed, packing them would cost more than it saves.
    if (4 * std::count(flags, flags + kSearchedLanes, 1) > Index{3} * kSearchedLanes) {
      search(kernel, row, run);
      continue;
    }
    for (Index lane = 0; lane < run.size(); ++lane) {
      if (flags[lane] != 0) scattered.add(run.begin + lane);
    }
  }
  scattered.finish();
}

}  // namespace

void run_on_cpu(const ChangeKernel& kernel, ThreadPool& pool) {
  const Index width = std::min(kColumnsOfTask, kernel.size.columns);
  with_matrix_type(kernel.kind, [&]<class Elements>(Elements /*type*/) {
    for_each_strip(pool, {0, kernel.size.rows}, kernel.size.columns, width, 2 * width,
                   [&](Index row, Range columns) {
                     test_row(kernel, row, columns, screen<Elements>, search<Elements>);
                   });
  });
}

}  // namespace gpuproc::polsar
