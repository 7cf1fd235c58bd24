#pragma once

#include "kernels/decompose/math.hpp"

/// Entropy, anisotropy and alpha (Cloude and Pottier 1997) need the eigenvalues of T3 and only the
/// first component of each eigenvector. A change of basis that keeps the first axis makes T3 real
/// and tridiagonal, and Jacobi rotations then make it diagonal. They are orthogonal whatever the
/// eigenvalues, where a closed form loses half its digits as two of them meet.
namespace gpuproc::polsar {

/// Three sweeps. From a tridiagonal start they leave about 1e-8 of the span off the diagonal at
/// worst, which is below rounding.
constexpr int kRotations = 9;

struct Jacobi {
  float d0, d1, d2;  ///< The diagonal.
  float e0, e1;      ///< Elements (0, 1) and (1, 2); (0, 2) is zero.
  float v0, v1, v2;  ///< The first component of each basis vector.
};

/// Drops what cannot matter beside a span of 1, before its products become slow subnormals.
GPUPROC_HOST_DEVICE float flushed(float value) { return fabsf(value) < 1e-9F ? 0 : value; }

/// A GPU's approximate forms are good to two units in the last place, and far shorter.
#ifdef __CUDA_ARCH__
GPUPROC_HOST_DEVICE float inverse_root(float positive) {
  float inverse;  // rsqrtf() would spend three more instructions on subnormals.
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(positive));
  return inverse;
}
GPUPROC_HOST_DEVICE float root(float positive) { return positive * inverse_root(positive); }
#else
GPUPROC_HOST_DEVICE float inverse_root(float positive) { return 1 / sqrtf(positive); }
GPUPROC_HOST_DEVICE float root(float positive) { return sqrtf(positive); }
#endif

GPUPROC_HOST_DEVICE Jacobi start_jacobi(const Matrix<3>& t3) {
  const Scaled t = scaled(t3);
  const float length = flushed(root(power(t.m.at(0, 1)) + power(t.m.at(0, 2)) + 1e-30F));
  const float inverse = 1 / larger(length, 1e-9F);
  const float over_length = length > 0 ? inverse : 0;
  // The new second and third axes are (conj a, conj b) and (-b, a).
  const Complex64 a = t.m.at(0, 1) * over_length + Complex64{length > 0 ? 0.0F : 1.0F, 0};
  const Complex64 b = t.m.at(0, 2) * over_length;
  const float t22 = t.m.diagonal(1);
  const float t33 = t.m.diagonal(2);
  const Complex64 t23 = t.m.at(1, 2);
  const float mixed = 2 * (a * t23 * conj(b)).re;
  const Complex64 coupling = a * b * (t33 - t22) + a * a * t23 - b * b * conj(t23);
  return {t.m.diagonal(0) + 0 * t.unit,
          power(a) * t22 + power(b) * t33 + mixed,
          power(b) * t22 + power(a) * t33 - mixed,
          length,
          flushed(root(power(coupling) + 1e-30F)),
          1,
          0,
          0};
}

/// Zeroes element (0, 1), and renumbers the axes so that the next rotation is the same code.
GPUPROC_HOST_DEVICE Jacobi rotate(const Jacobi& j) {
  const float gap = (j.d1 - j.d0) / 2;
  const float radius = root(gap * gap + j.e0 * j.e0 + 1e-30F);
  const float run = fabsf(gap) + radius;
  const float scale = inverse_root(run * run + j.e0 * j.e0);
  const float cosine = run * scale;
  const float sine = (gap < 0 ? -j.e0 : j.e0) * scale;
  const float shift = (gap < 0 ? -2.0F : 2.0F) * radius * sine * sine;
  return {j.d1 + shift,
          j.d2,
          j.d0 - shift,
          flushed(cosine * j.e1),
          flushed(-sine * j.e1),
          sine * j.v0 + cosine * j.v1,
          j.v2,
          cosine * j.v0 - sine * j.v1};
}

/// Four times the least eigenvalue over their sum; NaN for a matrix that is zero or not finite.
GPUPROC_HOST_DEVICE float vegetation_index(const Jacobi& j) {
  const float total = non_negative(j.d0) + non_negative(j.d1) + non_negative(j.d2);
  return 4 * non_negative(smaller(smaller(j.d0, j.d1), j.d2)) / total;
}

struct HAAlpha {
  float entropy;
  float anisotropy;
  float alpha;
};

/// NaN for a matrix that is zero or not finite.
GPUPROC_HOST_DEVICE HAAlpha h_a_alpha(const Jacobi& j) {
  const float total = non_negative(j.d0) + non_negative(j.d1) + non_negative(j.d2);
  const float p0 = non_negative(j.d0) / total;
  const float p1 = non_negative(j.d1) / total;
  const float p2 = non_negative(j.d2) / total;
  constexpr float kOverLog3 = 0.91023922663F;
  const float entropy = (0 - p0 * logarithm(p0) - p1 * logarithm(p1) - p2 * logarithm(p2));

  const float least = smaller(smaller(p0, p1), p2);
  const float middle = larger(smaller(p0, p1), smaller(larger(p0, p1), p2));
  const float ratio = (middle - least) / (middle + least);
  const float anisotropy = middle + least > 1e-6F ? ratio : 0;  // Below that it is rounding.

  // The sine comes from the other two components: acos loses half its digits near 1.
  const float w0 = j.v0 * j.v0;
  const float w1 = j.v1 * j.v1;
  const float w2 = j.v2 * j.v2;
  const float alpha = p0 * angle_in_degrees(sqrtf(w1 + w2), fabsf(j.v0)) +
                      p1 * angle_in_degrees(sqrtf(w0 + w2), fabsf(j.v1)) +
                      p2 * angle_in_degrees(sqrtf(w0 + w1), fabsf(j.v2));
  const float unknown = total > 0 ? 0 : kNaN;
  return {smaller(entropy * kOverLog3, 1) + unknown, anisotropy + unknown,
          smaller(alpha, 90) + unknown};
}

}  // namespace gpuproc::polsar
