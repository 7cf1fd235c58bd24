#include "core/vectorise.hpp"
#include "kernels/change/omnibus.hpp"
#include "kernels/covariance/cpu_tasks.hpp"

namespace gpuproc::polsar {
namespace {

constexpr int kLanes = 128;

template <class Elements>
GPUPROC_VECTORISED void test_strip(const ChangeKernel& shared, Index row, Range columns) {
  const ChangeKernel kernel = shared;  // No store of a flag can change a copy.
  Omnibus<Elements, kLanes>(kernel, row, columns.begin, static_cast<int>(columns.size())).run();
}

}  // namespace

void run_on_cpu(const ChangeKernel& kernel, ThreadPool& pool) {
  with_matrix_type(kernel.kind, [&]<class Elements>(Elements /*type*/) {
    for_each_strip(pool, {0, kernel.size.rows}, kernel.size.columns, kLanes, Index{kLanes} * 2,
                   [&](Index row, Range columns) { test_strip<Elements>(kernel, row, columns); });
  });
}

}  // namespace gpuproc::polsar
