#include "core/vectorise.hpp"
#include "kernels/covariance/cpu_tasks.hpp"
#include "kernels/decompose/eigen.hpp"
#include "kernels/decompose/kernel.hpp"
#include "kernels/decompose/powers.hpp"

namespace gpuproc::polsar {
namespace {

/// Loops always take a whole strip, so they have no scalar tail.
constexpr int kLanes = 128;

/// Nine values for each of a strip of pixels: matrices, the solver's state, or results.
struct alignas(64) Strip {
  float plane[9][kLanes];

  [[nodiscard]] GPUPROC_HOST_DEVICE Matrix<3> matrix(int l) const {
    Matrix<3> m;
    GPUPROC_UNROLLED
    for (int e = 0; e < 9; ++e) m.element[e] = plane[e][l];
    return m;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Jacobi jacobi(int l) const {
    return {plane[0][l], plane[1][l], plane[2][l], plane[3][l],
            plane[4][l], plane[5][l], plane[6][l], plane[7][l]};
  }

  template <class... Floats>
  GPUPROC_HOST_DEVICE void set_planes(int l, Floats... values) {
    int e = 0;
    ((plane[e++][l] = values), ...);
  }

  GPUPROC_HOST_DEVICE void set(int l, const Matrix<3>& m) {
    GPUPROC_UNROLLED
    for (int e = 0; e < 9; ++e) plane[e][l] = m.element[e];
  }
  GPUPROC_HOST_DEVICE void set(int l, const Jacobi& j) {
    set_planes(l, j.d0, j.d1, j.d2, j.e0, j.e1, j.v0, j.v1, j.v2);
  }
  GPUPROC_HOST_DEVICE void set(int l, const HAAlpha& h) {
    set_planes(l, h.entropy, h.anisotropy, h.alpha);
  }
  GPUPROC_HOST_DEVICE void set(int l, const Powers& p) {
    set_planes(l, p.surface, p.double_bounce, p.volume, p.helix);
  }

  /// Writes every `step`th plane.
  template <int kPlanes>
  void write(float* const (&out)[kPlanes], Range run, Index step = 1) const {
    for (int i = 0; i < kPlanes; ++i) std::copy_n(plane[i * step], run.size(), out[i] + run.begin);
  }
};

template <auto kFunction>
GPUPROC_VECTORISED void map(const Strip& __restrict in, Strip& __restrict out) {
  for (int l = 0; l < kLanes; ++l) out.set(l, kFunction(in.matrix(l)));
}

/// A rotation is one long chain of roots and divisions. Taking each across the whole strip lets
/// the processor overlap those of different pixels.
GPUPROC_VECTORISED void solve(Strip& strip) {
  for (int rotation = 0; rotation < kRotations; ++rotation) {
    for (int l = 0; l < kLanes; ++l) strip.set(l, rotate(strip.jacobi(l)));
  }
  for (int l = 0; l < kLanes; ++l) strip.set(l, h_a_alpha(strip.jacobi(l)));
}

void write_span(const DecomposeKernel& kernel, Range run) {
  const int order = order_of(kernel.matrices.kind);
  float* span = kernel.span[0];
  std::copy_n(kernel.plane(0) + run.begin, run.size(), span + run.begin);
  for (int i = 1; i < order; ++i) {
    const float* diagonal = kernel.plane(i * (order + 1));
    for (Index pixel = run.begin; pixel < run.end; ++pixel) span[pixel] += diagonal[pixel];
  }
}

void decompose(const DecomposeKernel& kernel, Range run) {
  if (kernel.span[0] != nullptr) write_span(kernel, run);
  if (order_of(kernel.matrices.kind) != 3) return;
  Strip given;
  for (int e = 0; e < 9; ++e) {
    std::fill(std::copy_n(kernel.plane(e) + run.begin, run.size(), given.plane[e]),
              given.plane[e] + kLanes, 0.0F);
  }
  const bool given_t3 = kernel.matrices.kind == MatrixKind::t3;
  Strip converted;
  if (!given_t3) map<t3_of_c3>(given, converted);
  const Strip& t3 = given_t3 ? given : converted;
  Strip results;
  if (kernel.pauli[0] != nullptr) t3.write(kernel.pauli, run, 4);
  if (kernel.haalpha[0] != nullptr) {
    map<start_jacobi>(t3, results);
    solve(results);
    results.write(kernel.haalpha, run);
  }
  if (kernel.yamaguchi[0] != nullptr) {
    map<yamaguchi>(t3, results);
    results.write(kernel.yamaguchi, run);
  }
  if (kernel.freeman[0] != nullptr) {
    if (given_t3) map<c3_of_t3>(given, converted);
    map<freeman>(given_t3 ? converted : given, results);
    results.write(kernel.freeman, run);
  }
}

}  // namespace

void run_on_cpu(const DecomposeKernel& kernel, ThreadPool& pool) {
  for_each_strip(pool, {0, 1}, kernel.count, kLanes, kLanes,
                 [&](Index /*row*/, Range run) { decompose(kernel, run); });
}

}  // namespace gpuproc::polsar
