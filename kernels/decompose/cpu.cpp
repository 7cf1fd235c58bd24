#include "core/vectorise.hpp"
#include "kernels/covariance/cpu_tasks.hpp"
#include "kernels/decompose/kernel.hpp"
#include "kernels/decompose/orientation.hpp"
#include "kernels/decompose/products.hpp"

namespace gpuproc::polsar {
namespace {

static_assert(
    std::is_same_v<std::tuple_element_t<kQuadHAlpha, products::Products>, products::QuadHAlpha>);

/// Loops always take a whole strip, so they have no scalar tail.
constexpr int kLanes = 128;

/// Some values for each of a strip of pixels: matrices, the solver's state, or results.
struct alignas(64) Strip {
  float plane[10][kLanes];

  template <class Elements>
  [[nodiscard]] GPUPROC_HOST_DEVICE Elements get(int l) const {
    Elements m;
    GPUPROC_UNROLLED
    for (int e = 0; e < Elements::kElements; ++e) m.element[e] = plane[e][l];
    return m;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Jacobi jacobi(int l) const {
    return {plane[0][l], plane[1][l], plane[2][l], plane[3][l],
            plane[4][l], plane[5][l], plane[6][l], plane[7][l]};
  }

  GPUPROC_HOST_DEVICE void set(int l, const Matrix<3>& m) {
    GPUPROC_UNROLLED
    for (int e = 0; e < 9; ++e) plane[e][l] = m.element[e];
  }
  GPUPROC_HOST_DEVICE void set(int l, const Jacobi& j) {
    const float values[]{j.d0, j.d1, j.d2, j.e0, j.e1, j.v0, j.v1, j.v2};
    GPUPROC_UNROLLED
    for (int e = 0; e < 8; ++e) plane[e][l] = values[e];
  }
  GPUPROC_HOST_DEVICE void set(int l, const Deoriented& turned) {
    set(l, turned.matrix);
    plane[9][l] = turned.degrees;
  }

  void load(int into, const Pixels& pixels, int element, Range run) {
    const float* values = pixels.data + pixels.placement.of(element, run.begin);
    if (const Index stride = pixels.placement.stride[element]; stride == 1) {
      std::copy_n(values, run.size(), plane[into]);
    } else {
      for (Index i = 0; i < run.size(); ++i) plane[into][i] = values[i * stride];
    }
    std::fill(plane[into] + run.size(), plane[into] + kLanes, 0.0F);
  }

  void load(const Pixels& pixels, Range run) {
    for (int e = 0; e < elements_of(pixels.kind); ++e) load(e, pixels, e, run);
  }

  void store(int from, float* image, Range run) const {
    std::copy_n(plane[from], run.size(), image + run.begin);
  }
};

template <auto kFunction>
GPUPROC_VECTORISED void transform(Strip& strip) {
  for (int l = 0; l < kLanes; ++l) strip.set(l, kFunction(strip.get<Matrix<3>>(l)));
}

/// A rotation is one long chain of roots and divisions. Taking each across the whole strip lets
/// the processor overlap those of different pixels.
GPUPROC_VECTORISED void solve(Strip& strip) {
  for (int rotation = 0; rotation < kRotations; ++rotation) {
    for (int l = 0; l < kLanes; ++l) strip.set(l, rotate(strip.jacobi(l)));
  }
}

/// Fills `strip` with the numbers that a product is made from.
void prepare(Takes takes, const Pixels& matrices, Range run, Strip& strip) {
  const MatrixKind kind = matrices.kind;
  if (takes == Takes::span || takes == Takes::pair) {
    for (int i = 0; i < order_of(kind); ++i)
      strip.load(i, matrices, diagonal_element(kind, i), run);
    for (int i = 1; takes == Takes::span && i < order_of(kind); ++i) {
      for (int l = 0; l < kLanes; ++l) strip.plane[0][l] += strip.plane[i][l];
    }
    return;
  }
  strip.load(matrices, run);
  if (kind == MatrixKind::t3 && takes == Takes::c3) transform<c3_of_t3>(strip);
  if (kind == MatrixKind::c3 && takes != Takes::c3) transform<t3_of_c3>(strip);
  if (takes == Takes::eigen) {
    transform<start_jacobi>(strip);
    solve(strip);
  }
}

template <Takes kTakes>
GPUPROC_HOST_DEVICE auto argument(const Strip& strip, int l, float trihedral_sign) {
  if constexpr (kTakes == Takes::span) {
    return strip.plane[0][l];
  } else if constexpr (kTakes == Takes::pair) {
    return strip.get<Intensities<2>>(l);
  } else if constexpr (kTakes == Takes::c2 || kTakes == Takes::compact) {
    Wave wave = wave_of(strip.get<Matrix<2>>(l));
    if constexpr (kTakes == Takes::compact) wave.circular *= trihedral_sign;
    return wave;
  } else if constexpr (kTakes == Takes::eigen) {
    return strip.jacobi(l);
  } else {
    return strip.get<Matrix<3>>(l);
  }
}

template <class Product>
GPUPROC_VECTORISED void evaluate(Strip& strip, float trihedral_sign) {
  constexpr int kMaps = Product::kAbout.map_count();
  for (int l = 0; l < kLanes; ++l) {
    const Values values = Product::of(argument<Product::kAbout.takes>(strip, l, trihedral_sign));
    GPUPROC_UNROLLED
    for (int i = 0; i < kMaps; ++i) strip.plane[i][l] = values.map[i];
  }
}

GPUPROC_VECTORISED void to_decibels(float* powers, Index count) {
  for (Index i = 0; i < count; ++i) powers[i] = decibels(powers[i]);
}

void for_each_run(ThreadPool& pool, Index count, const std::function<void(Range)>& visit) {
  for_each_strip(pool, {0, 1}, count, kLanes, kLanes,
                 [&](Index /*row*/, Range run) { visit(run); });
}

}  // namespace

void run_on_cpu(const ProductKernel& kernel, ThreadPool& pool) {
  const Description* about = nullptr;
  void (*compute)(Strip&, float) = nullptr;
  for_each_product([&]<class Product>(Product /*product*/, int place) {
    if (place != kernel.product) return;
    about = &Product::kAbout;
    compute = [](Strip& strip, float sign) { evaluate<Product>(strip, sign); };
  });
  for_each_run(pool, kernel.count, [&](Range run) {
    Strip strip;
    prepare(about->takes, kernel.matrices, run, strip);
    compute(strip, kernel.trihedral_sign);
    for (int i = 0; i < about->map_count(); ++i) strip.store(i, kernel.maps[i], run);
  });
}

void run_on_cpu(const DeorientKernel& kernel, ThreadPool& pool) {
  for_each_run(pool, kernel.count, [&](Range run) {
    Strip strip;
    prepare(Takes::t3, kernel.matrices, run, strip);
    transform<deorient>(strip);
    if (kernel.matrices.kind == MatrixKind::c3) transform<c3_of_t3>(strip);
    for (int e = 0; e < 9; ++e) strip.store(e, kernel.turned + e * kernel.plane_pitch, run);
    strip.store(9, kernel.degrees, run);
  });
}

void run_on_cpu(const DecibelKernel& kernel, ThreadPool& pool) {
  pool.for_each_piece(kernel.count, 16 * kKiB,
                      [&](Range run) { to_decibels(kernel.powers + run.begin, run.size()); });
}

}  // namespace gpuproc::polsar
