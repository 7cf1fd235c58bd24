#include "core/vectorise.hpp"
#include "kernels/covariance/cpu_tasks.hpp"
#include "kernels/covariance/kernel.hpp"
#include "kernels/fused/butterfly.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kStripPixels = 256;

/// Pixels with a plane for each element and one for the span, so that loops vectorise across them.
struct alignas(64) Strip {
  float plane[kMostElements + 1][kStripPixels];
};

template <class Loader>
GPUPROC_HOST_DEVICE void load_with(const Pixels& pixels, Range run, Strip& __restrict strip) {
  constexpr int kElements = Loader::kElements;
  for (Index i = 0; i < run.size(); ++i) {
    const auto m = Loader::load(pixels, run.begin + i);
    GPUPROC_UNROLLED
    for (int e = 0; e < kElements; ++e) strip.plane[e][i] = m.element[e];
    strip.plane[kElements][i] = Loader::span(m);
  }
}

template <class Loader>
GPUPROC_VECTORISED void load_contiguous(const Pixels& pixels, Range run, Strip& __restrict strip) {
  load_with<Loader>(pixels, run, strip);
}

void load(const Pixels& pixels, Range run, Strip& strip) {
  with_loader(pixels, [&]<class Loader>(Loader /*loader*/) {
    if constexpr (Loader::kContiguous) {
      load_contiguous<Loader>(pixels, run, strip);
    } else {
      load_with<Loader>(pixels, run, strip);
    }
  });
}

GPUPROC_VECTORISED void copy_valid(const float* __restrict values, const float* __restrict span,
                                   Index count, float* __restrict out) {
  for (Index i = 0; i < count; ++i) {
    const float value = values[i];
    out[i] = is_valid(span[i]) ? value : 0;
  }
}

/// The sums of valid pixels' elements and spans, and then their number.
struct alignas(64) Sums {
  float plane[kMostElements + 2][kStripPixels];

  void clear(int elements, Index count) {
    for (int e = 0; e < elements + 2; ++e) std::fill_n(plane[e], count, 0.0F);
  }
};

GPUPROC_VECTORISED void add_valid(const Strip& __restrict strip, int elements, Index count,
                                  Sums& __restrict sums) {
  const float* span = strip.plane[elements];
  for (int e = 0; e <= elements; ++e) {
    for (Index i = 0; i < count; ++i) {
      const float value = strip.plane[e][i];
      sums.plane[e][i] += is_valid(span[i]) ? value : 0;
    }
  }
  for (Index i = 0; i < count; ++i) sums.plane[elements + 1][i] += is_valid(span[i]) ? 1.0F : 0.0F;
}

void take_single_looks(const LookKernel& kernel, Index row, Range columns) {
  const int elements = elements_of(kernel.pixels.kind);
  const Index first = (row - kernel.rows.begin) * kernel.columns;
  Strip strip;
  load(kernel.pixels, {first + columns.begin, first + columns.end}, strip);
  const bool kept = kernel.invalid == InvalidPixels::kept;
  for (int e = 0; e < elements + (kept ? 0 : 1); ++e) {
    float* out = kernel.cells.at(e, row) + columns.begin;
    if (kept) {
      std::copy_n(strip.plane[e], columns.size(), out);
    } else {
      copy_valid(strip.plane[e], strip.plane[elements], columns.size(), out);
    }
  }
}

/// Adds kColumns neighbouring columns to each cell, whose first columns are `step` apart.
template <int kColumns>
GPUPROC_HOST_DEVICE void add_columns(const float* __restrict down, Index step, Index cells,
                                     float* __restrict across) {
  for (Index cell = 0; cell < cells; ++cell) {
    GPUPROC_UNROLLED
    for (int i = 0; i < kColumns; ++i) across[cell] += down[cell * step + i];
  }
}

/// The usual widths are constants, so that their sums vectorise or stay in a register.
GPUPROC_VECTORISED __attribute__((flatten)) void add_to_cells(const float* down, Index width,
                                                              Index cells, float* across) {
  constexpr int kWidest = 8;
  Index done = 0;
  for (; width - done > kWidest; done += kWidest)
    add_columns<kWidest>(down + done, width, cells, across);
  fused::for_constants<1, kWidest + 1>([&]<int kRest>(fused::Constant<kRest>) {
    if (width == kRest) add_columns<kRest>(down, kRest, cells, across);
    if (done > 0 && width - done == kRest) add_columns<kRest>(down + done, width, cells, across);
  });
}

GPUPROC_VECTORISED void write_means(const float* __restrict sums, const float* __restrict counts,
                                    Index cells, float empty, float* __restrict means) {
  for (Index i = 0; i < cells; ++i) {
    const float mean = sums[i] / counts[i];
    means[i] = counts[i] > 0 ? mean : empty;
  }
}

/// Sums down the columns first, which vectorises, and then across each cell.
void take_looks(const LookKernel& kernel, Index row, Range cells) {
  const int elements = elements_of(kernel.pixels.kind);
  const Extent looks = kernel.looks;
  const Index width = kernel.columns * looks.columns;
  const Index origin = (row - kernel.rows.begin) * looks.rows * width + cells.begin * looks.columns;
  const Range columns{origin, origin + cells.size() * looks.columns};
  Strip strip;
  Sums down;
  Sums across;
  across.clear(elements, cells.size());
  // Only a lone cell is ever wider than a strip.
  for (Index part = 0; part < divide_up(columns.size(), kStripPixels); ++part) {
    const Range run = piece(columns, kStripPixels, part);
    down.clear(elements, run.size());
    for (Index look = 0; look < looks.rows; ++look) {
      load(kernel.pixels, {run.begin + look * width, run.end + look * width}, strip);
      add_valid(strip, elements, run.size(), down);
    }
    for (int e = 0; e < elements + 2; ++e)
      add_to_cells(down.plane[e], run.size() / cells.size(), cells.size(), across.plane[e]);
  }
  const bool for_filter = kernel.invalid == InvalidPixels::to_zero;
  const float empty = for_filter ? 0 : kNaN;
  const float* count = across.plane[elements + 1];
  for (int e = 0; e < elements + (for_filter ? 1 : 0); ++e)
    write_means(across.plane[e], count, cells.size(), empty, kernel.cells.at(e, row) + cells.begin);
  for (Index i = 0; kernel.share_of_one > 0 && i < cells.size(); ++i) {
    kernel.cells.at(elements, row)[cells.begin + i] = count[i] * kernel.share_of_one;
  }
}

template <int kOrder>
void interleave(const Strip& __restrict strip, Index count, float* __restrict out) {
  for (Index pixel = 0; pixel < count; ++pixel, out += Index{2} * kOrder * kOrder) {
    Matrix<kOrder> m;
    GPUPROC_UNROLLED
    for (int e = 0; e < kOrder * kOrder; ++e) m.element[e] = strip.plane[e][pixel];
    GPUPROC_UNROLLED
    for (Index e = 0; e < Index{kOrder} * kOrder; ++e) {
      const Complex64 value = m.at(e / kOrder, e % kOrder);
      out[2 * e] = value.re;
      out[2 * e + 1] = value.im;
    }
  }
}

void store(const StoreKernel& kernel, Range run) {
  const int elements = elements_of(kernel.pixels.kind);
  Strip strip;
  load(kernel.pixels, run, strip);
  if (kernel.full) {
    constexpr decltype(&interleave<2>) kOfOrder[]{interleave<2>, interleave<3>, interleave<4>};
    kOfOrder[order_of(kernel.pixels.kind) - 2](strip, run.size(),
                                               kernel.output + run.begin * 2 * elements);
    return;
  }
  for (int e = 0; e < elements; ++e) {
    float* out = kernel.output + kernel.placement.of(e, run.begin);
    const Index stride = kernel.placement.stride[e];
    if (stride == 1) {
      std::copy_n(strip.plane[e], run.size(), out);
    } else {
      for (Index i = 0; i < run.size(); ++i) out[i * stride] = strip.plane[e][i];
    }
  }
}

}  // namespace

void run_on_cpu(const LookKernel& kernel, ThreadPool& pool) {
  const Index looks = kernel.looks.rows * kernel.looks.columns;
  const Index cells = std::clamp<Index>(kStripPixels / kernel.looks.columns, 1, kernel.columns);
  const auto take =
      looks == 1 && kernel.invalid != InvalidPixels::to_nan ? take_single_looks : take_looks;
  for_each_strip(pool, kernel.rows, kernel.columns, cells, cells * looks,
                 [&](Index row, Range columns) { take(kernel, row, columns); });
}

void run_on_cpu(const StoreKernel& kernel, ThreadPool& pool) {
  for_each_strip(pool, {0, 1}, kernel.count, kStripPixels, kStripPixels,
                 [&](Index /*row*/, Range run) { store(kernel, run); });
}

}  // namespace gpuproc::polsar
