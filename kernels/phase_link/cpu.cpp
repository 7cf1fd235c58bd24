#include <array>
#include <cstring>

#include "core/vectorise.hpp"
#include "kernels/covariance/cpu_tasks.hpp"
#include "kernels/phase_link/cell.hpp"

namespace gpuproc::polsar {
namespace {

/// One thread, whose vectors hold the rows of a matrix.
template <int kRows>
struct VectorTeam {
  static constexpr int kSize = kRows;
  static constexpr int kLanes = kRows;

  static int row(int lane) { return lane; }
  static void sync() {}
  GPUPROC_HOST_DEVICE static float sum(const float (&lanes)[kLanes]) {
    std::array<float, 4> sums{};
    for (int l = 0; l < kLanes; ++l) sums[l % 4] += lanes[l];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
};

/// A pixel has its real parts, and then its imaginary ones.
template <int kSize>
GPUPROC_VECTORISED void gather_pixels(const Ministack& stack, Range pixels) {
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    Complex64 images[kSize];
    stack.likeness[pixel] = gather_pixel(stack, pixel, images);
    float* parts = stack.gathered + pixel * 2 * kSize;
    for (int i = 0; i < kSize; ++i) {
      parts[i] = images[i].re;
      parts[kSize + i] = images[i].im;
    }
  }
}

/// Sums the products of neighbours, as many at a time as the first cache holds. With z = a + ib,
/// LinkMemory's sums are the real matrix product a (a - b)' + b (a + b)'.
template <int kSize>
class Products {
 public:
  GPUPROC_HOST_DEVICE Products(LinkMemory<kSize>& memory, int images)
      : memory_(memory), images_(images) {
    std::memset(memory.sums, 0, sizeof memory.sums);
  }

  GPUPROC_HOST_DEVICE void add(const float* parts) {
    for (int i = 0; i < kSize; ++i) {
      right_[count_][0][i] = parts[i] - parts[kSize + i];
      right_[count_][1][i] = parts[i] + parts[kSize + i];
    }
    left_[count_] = parts;
    if (++count_ == kBatch) flush();
  }

  GPUPROC_HOST_DEVICE void flush() {
    for (int column = 0; column < kSize; column += 2 * kWidth) {
      for (int row = 0; row < images_; row += kHeight) add_block(row, column);
    }
    count_ = 0;
  }

 private:
  static constexpr int kBatch = 1024 / kSize;
  static constexpr int kHeight = 4;
  static constexpr int kWidth = 8;
  using Vector = float __attribute__((vector_size(32)));

  GPUPROC_HOST_DEVICE void add_block(int row, int column) {
    Vector sums[kHeight][2] = {};
    for (int k = 0; k < count_; ++k) {
      GPUPROC_UNROLLED
      for (int part = 0; part < 2; ++part) {
        Vector low;
        Vector high;
        std::memcpy(&low, &right_[k][part][column], sizeof low);
        std::memcpy(&high, &right_[k][part][column + kWidth], sizeof high);
        GPUPROC_UNROLLED
        for (int i = 0; i < kHeight; ++i) {
          const float factor = left_[k][part * kSize + row + i];
          sums[i][0] += low * factor;
          sums[i][1] += high * factor;
        }
      }
    }
    GPUPROC_UNROLLED
    for (int i = 0; i < 2 * kHeight; ++i) {
      float* place = &memory_.sums[row + i / 2][column + i % 2 * kWidth];
      Vector total;
      std::memcpy(&total, place, sizeof total);
      total += sums[i / 2][i % 2];
      std::memcpy(place, &total, sizeof total);
    }
  }

  alignas(64) float right_[kBatch][2][kSize];
  const float* left_[kBatch];
  LinkMemory<kSize>& memory_;
  int images_;
  int count_ = 0;
};

template <int kSize>
GPUPROC_VECTORISED void link_cell(const LinkKernel& kernel, Extent cell) {
  const Ministack& stack = kernel.stack;
  const Neighbourhood window(kernel, cell.rows, cell.columns);
  LinkMemory<kSize> memory;
  Products<kSize> products(memory, stack.images());
  Census census;
  for (Index row = 0; row < window.height; ++row) {
    const Index first = window.corner + row * stack.columns;
    for (Index pixel = first; pixel < first + window.width; ++pixel) {
      if (window.admits(pixel, stack.likeness[pixel], census))
        products.add(stack.gathered + pixel * 2 * kSize);
    }
  }
  products.flush();
  CellLinker(kernel, VectorTeam<kSize>(), memory, window, census, cell).run();
}

}  // namespace

void run_on_cpu(const GatherKernel& kernel, ThreadPool& pool) {
  const Ministack& stack = kernel.stack;
  pool.for_each_piece(stack.rows.size() * stack.columns, 2 * kKiB, [&](Range pixels) {
    stack.padded_images() == 16 ? gather_pixels<16>(stack, pixels)
                                : gather_pixels<32>(stack, pixels);
  });
}

void run_on_cpu(const LinkKernel& kernel, ThreadPool& pool) {
  const bool is_small = kernel.stack.padded_images() == 16;
  for_each_strip(
      pool, kernel.cell_rows, kernel.cell_columns(), 64, 4 * kKiB, [&](Index row, Range columns) {
        for (Index column = columns.begin; column < columns.end; ++column)
          is_small ? link_cell<16>(kernel, {row, column}) : link_cell<32>(kernel, {row, column});
      });
}

}  // namespace gpuproc::polsar
