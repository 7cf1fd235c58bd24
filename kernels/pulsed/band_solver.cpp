#include "kernels/pulsed/band_solver.hpp"

#include "core/vectorise.hpp"

namespace gpuproc {
namespace {

GPUPROC_VECTORISED void eliminate_on_host(const BandSystem& q) { eliminate(q, OneThread()); }

}  // namespace

std::vector<Complex128> solve_on_host(const BandSystem& q) {
  for (Index i = 0; i < q.size; ++i) q.first_diagonal(i) = q.diagonal(i);
  eliminate_on_host(q);
  std::vector<Complex128> x(q.size);
  for (int i = q.size - 1; i >= 0; --i) {
    x[i] = (q.right_side(i) - row_times_column(q, i, q.band_of(i), q.width + 1, OneThread())) *
           q.inverse_pivot(i);
    q.right_side(i) = x[i];
  }
  return x;
}

}  // namespace gpuproc
