#include <sched.h>

#include <cstdlib>

#include "core/shared_library.hpp"
#include "core/thread_pool.hpp"
#include "kernels/matmul/kernel.hpp"

namespace gpuproc {
namespace {

constexpr int kRowMajor = 101;
constexpr int kNoTranspose = 111;
/// OpenBLAS has a fixed table of buffers, one for each call in progress.
constexpr int kMostCallers = 64;

/// cblas_?gemm. Real factors are passed by value and complex ones by address.
template <class Factor>
using Gemm = void(int order, int transpose_a, int transpose_b, int m, int n, int k, Factor alpha,
                  const void* a, int lda, const void* b, int ldb, Factor beta, void* c, int ldc);

/// Confines the calling thread to the CPU that it is on.
class OneCpu {
 public:
  OneCpu() : known_(sched_getaffinity(0, sizeof(allowed_), &allowed_) == 0) {
    cpu_set_t one{};
    CPU_SET(std::max(sched_getcpu(), 0), &one);
    if (known_) sched_setaffinity(0, sizeof(one), &one);
  }
  OneCpu(const OneCpu&) = delete;
  OneCpu& operator=(const OneCpu&) = delete;
  ~OneCpu() {
    if (known_) sched_setaffinity(0, sizeof(allowed_), &allowed_);
  }

 private:
  cpu_set_t allowed_{};
  bool known_;
};

/// OpenBLAS picks its kernels by the CPU's model number, and on a model newer than itself takes
/// those for SSE3, which are five times slower. The CPU's features tell better.
void name_the_kernels() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
  const bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
  setenv("OPENBLAS_CORETYPE", avx512 ? "SkylakeX" : "Haswell", 0);  // The user's choice stands.
#endif
}

/// The threads are our pool's, so that --threads holds. As OpenBLAS is loaded, it starts a
/// spinning thread for every other CPU that it sees; so it is shown just one.
SharedLibrary load_without_threads() {
  name_the_kernels();
  const OneCpu confined;
  SharedLibrary library("libopenblas.so.0", "matmul needs OpenBLAS on the CPU (libopenblas0)");
  library.function<void(int)>("openblas_set_num_threads")(1);
  return library;
}

struct OpenBlas {
  SharedLibrary library = load_without_threads();
  Gemm<float>* sgemm = library.function<Gemm<float>>("cblas_sgemm");
  Gemm<double>* dgemm = library.function<Gemm<double>>("cblas_dgemm");
  Gemm<const void*>* cgemm = library.function<Gemm<const void*>>("cblas_cgemm");
  Gemm<const void*>* zgemm = library.function<Gemm<const void*>>("cblas_zgemm");
};

const OpenBlas& openblas() {
  static const OpenBlas loaded;
  return loaded;
}

void multiply_tile(const MatmulKernel& kernel, Range rows, Range columns) {
  const Index size = size_of(kernel.type);
  const auto call = [&](auto* gemm, auto alpha, auto beta) {
    gemm(kRowMajor, kNoTranspose, kNoTranspose, rows.size(), columns.size(), kernel.inner, alpha,
         kernel.a + rows.begin * kernel.inner * size, kernel.inner, kernel.b + columns.begin * size,
         kernel.b_stride, beta, kernel.c + (rows.begin * kernel.columns + columns.begin) * size,
         kernel.columns);
  };
  const float kept = kernel.accumulate ? 1 : 0;
  if (kernel.type == ElementType::float32) return call(openblas().sgemm, 1.0F, kept);
  if (kernel.type == ElementType::float64) return call(openblas().dgemm, 1.0, kept);
  if (kernel.type == ElementType::complex64) {
    const Complex64 alpha{1, 0};
    const Complex64 beta{kept, 0};
    return call(openblas().cgemm, &alpha, &beta);
  }
  const Complex128 alpha{1, 0};
  const Complex128 beta{kept, 0};
  call(openblas().zgemm, &alpha, &beta);
}

/// How many tiles c is cut into, down and across. Each tile packs its own panels of a and b, so
/// they are few and near square; two a thread even out the time lost to reading and writing.
Extent tile_counts(const MatmulKernel& kernel, int threads) {
  constexpr Index kLeastProducts = 256 * kKiB;
  const Index products = capped_product(kernel.rows * kernel.columns, kernel.inner);
  const Index wanted = std::min<Index>(threads == 1 ? 1 : 2 * threads, products / kLeastProducts);
  Extent tiles{divide_up(kernel.rows, kGiB), 1};
  while (tiles.rows * tiles.columns < wanted) {
    const Extent tile{kernel.rows / tiles.rows, kernel.columns / tiles.columns};
    if (std::max(tile.rows, tile.columns) < 2) break;
    (tile.rows >= tile.columns ? tiles.rows : tiles.columns) *= 2;
  }
  return tiles;
}

}  // namespace

void load_openblas() { openblas(); }

void run_on_cpu(const MatmulKernel& kernel, ThreadPool& pool) {
  const int threads = std::min(pool.threads(), kMostCallers);
  const Extent tiles = tile_counts(kernel, threads);
  pool.for_each_on_workers(tiles.rows * tiles.columns, threads, [&](Index tile, int /*worker*/) {
    multiply_tile(kernel, share({0, kernel.rows}, tiles.rows, tile / tiles.columns),
                  share({0, kernel.columns}, tiles.columns, tile % tiles.columns));
  });
}

}  // namespace gpuproc
