#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <optional>

#include "core/error.hpp"
#include "core/host.hpp"
#include "core/shared_library.hpp"
#include "core/thread_pool.hpp"
#include "kernels/matmul/kernel.hpp"

namespace gpuproc {
namespace {

constexpr int kRowMajor = 101;
constexpr int kNoTranspose = 111;
/// OpenBLAS has a fixed table of buffers, one for each call in progress.
constexpr int kMostCallers = 64;
/// It packs a few KiB of each row of a call into that buffer, which is outside the job's budget.
constexpr Index kMostRows = 1024;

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

/// A wheel's copy is SciPy's build, whose names have a prefix.
template <class Function>
Function* blas_function(const SharedLibrary& library, const std::string& name) {
  return library.function<Function>(library.is_private() ? "scipy_" + name : name);
}

/// The threads are our pool's, so that --threads holds. As OpenBLAS is loaded, it starts a
/// spinning thread for every other CPU that it sees; so it is shown just one. A copy that others
/// in the process may use is left as it is.
SharedLibrary load_library() {
  constexpr const char* kSoname = "libopenblas.so.0";
  std::optional<OneCpu> confined;
  if (host().is_ours || SharedLibrary::has_private(kSoname)) confined.emplace();
  SharedLibrary library(kSoname, "matmul needs OpenBLAS on the CPU (libopenblas0)");
  if (confined) blas_function<void(int)>(library, "openblas_set_num_threads")(1);
  return library;
}

bool address_space_is_limited() {
  return std::ranges::any_of(std::array{RLIMIT_AS, RLIMIT_DATA}, [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  });
}

bool can_map(Index bytes) {
  void* area = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return area != MAP_FAILED && munmap(area, bytes) == 0;
}

/// How many threads may call OpenBLAS at once. Each call takes a buffer, and if that cannot be
/// mapped, OpenBLAS tries again for ever. Under a limit such as ulimit -v, it is therefore made to
/// map them now, as far as there is room; it keeps them for later calls.
int safe_callers(const SharedLibrary& library, int threads) {
  if (!address_space_is_limited()) return kMostCallers;
  constexpr Index kBuffer = 136 * kMiB;
  constexpr Index kForOtherUses = 256 * kMiB;
  int callers = std::min(threads, kMostCallers);
  while (callers > 0 && !can_map(callers * kBuffer + (callers > 1 ? kForOtherUses : 0))) --callers;
  if (!library.is_private()) {  // A private library hides these functions.
    std::vector<void*> buffers(callers);
    for (void*& buffer : buffers) buffer = library.function<void*(int)>("blas_memory_alloc")(0);
    for (void* buffer : buffers) library.function<void(void*)>("blas_memory_free")(buffer);
  }
  if (callers == 0) {
    throw OutOfMemory("OpenBLAS cannot map its buffer; raise ulimit -v, or lower --threads");
  }
  return callers;
}

/// Lets so many threads in at a time. The semaphore of GCC 12's library can miss a wake-up.
class Turnstile {
 public:
  explicit Turnstile(int places) : places_(places) {}

  void lock() {
    std::unique_lock lock(mutex_);
    left_.wait(lock, [this] { return places_ > 0; });
    --places_;
  }
  void unlock() {
    const std::scoped_lock lock(mutex_);
    ++places_;
    left_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable left_;
  int places_;
};

struct OpenBlas {
  explicit OpenBlas(int threads) : callers(safe_callers(library, threads)) {}

  SharedLibrary library = load_library();
  int (*own_threads)() = blas_function<int()>(library, "openblas_get_num_threads");
  Gemm<float>* sgemm = blas_function<Gemm<float>>(library, "cblas_sgemm");
  Gemm<double>* dgemm = blas_function<Gemm<double>>(library, "cblas_dgemm");
  Gemm<const void*>* cgemm = blas_function<Gemm<const void*>>(library, "cblas_cgemm");
  Gemm<const void*>* zgemm = blas_function<Gemm<const void*>>(library, "cblas_zgemm");
  Turnstile callers;  ///< Limits the callers from all the process's jobs together.
};

OpenBlas& openblas(int threads) {
  static OpenBlas loaded(threads);
  return loaded;
}

void multiply_tile(const OpenBlas& blas, const MatmulKernel& kernel, Range rows, Range columns) {
  const Index size = size_of(kernel.type);
  const auto call = [&](auto* gemm, auto alpha, auto beta) {
    gemm(kRowMajor, kNoTranspose, kNoTranspose, rows.size(), columns.size(), kernel.inner, alpha,
         kernel.a + rows.begin * kernel.inner * size, kernel.inner, kernel.b + columns.begin * size,
         kernel.b_stride, beta, kernel.c + (rows.begin * kernel.columns + columns.begin) * size,
         kernel.columns);
  };
  const float kept = kernel.accumulate ? 1 : 0;
  if (kernel.type == ElementType::float32) return call(blas.sgemm, 1.0F, kept);
  if (kernel.type == ElementType::float64) return call(blas.dgemm, 1.0, kept);
  if (kernel.type == ElementType::complex64) {
    const Complex64 alpha{1, 0};
    const Complex64 beta{kept, 0};
    return call(blas.cgemm, &alpha, &beta);
  }
  const Complex128 alpha{1, 0};
  const Complex128 beta{kept, 0};
  call(blas.zgemm, &alpha, &beta);
}

/// How many tiles c is cut into, down and across. Each tile packs its own panels of a and b, so
/// they are few and near square; two a thread even out the time lost to reading and writing.
Extent tile_counts(const MatmulKernel& kernel, int threads) {
  constexpr Index kLeastProducts = 256 * kKiB;
  const Index products = capped_product(kernel.rows * kernel.columns, kernel.inner);
  const Index wanted = std::min<Index>(threads == 1 ? 1 : 2 * threads, products / kLeastProducts);
  Extent tiles;
  while (tiles.rows * tiles.columns < wanted) {
    const Extent tile{kernel.rows / tiles.rows, kernel.columns / tiles.columns};
    if (std::max(tile.rows, tile.columns) < 2) break;
    (tile.rows >= tile.columns ? tiles.rows : tiles.columns) *= 2;
  }
  return tiles;
}

}  // namespace

void load_openblas(int threads) { openblas(threads); }

void run_on_cpu(const MatmulKernel& kernel, ThreadPool& pool) {
  OpenBlas& blas = openblas(pool.threads());
  const int threads = blas.own_threads() > 1 ? 1 : std::min(pool.threads(), kMostCallers);
  const Extent tiles = tile_counts(kernel, threads);
  pool.for_each_on_workers(tiles.rows * tiles.columns, threads, [&](Index tile, int /*worker*/) {
    const std::scoped_lock turn(blas.callers);
    const Range rows = share({0, kernel.rows}, tiles.rows, tile / tiles.columns);
    const Index calls = divide_up(rows.size(), kMostRows);
    for (Index call = 0; call < calls; ++call) {
      pool.check_stop();
      multiply_tile(blas, kernel, share(rows, calls, call),
                    share({0, kernel.columns}, tiles.columns, tile % tiles.columns));
    }
  });
}

}  // namespace gpuproc
