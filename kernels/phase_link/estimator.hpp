#pragma once

#include "kernels/phase_link/hermitian.hpp"
#include "kernels/phase_link/neighbours.hpp"

namespace gpuproc::polsar {

/// The memory that a team shares while it takes one cell.
template <int kSize>
struct alignas(64) LinkMemory {
  Complex64 lines[2][kSize];
  float weights[kSize][kSize];  ///< Stored column by column.
  float scales[kSize];          ///< One over each image's amplitude; 0 if the neighbours lack it.
  float links[kSize];           ///< The coherence of each image with the one before it.
  /// The real plus the imaginary part of the sums of z_i conj(z_j). One is symmetric and the other
  /// antisymmetric, so this holds both. The odd pitch keeps a column's banks apart.
  float sums[kSize][kSize + 1];
};

/// Finds the phases that fit a pixel's coherence matrix C best: the eigenvector of the least
/// eigenvalue of C times some weights, element by element. For EMI they are the inverse of |C|, and
/// for EVD they are -|C|.
template <class Team>
class Estimator {
 public:
  static constexpr int kSize = Team::kSize;
  static constexpr int kLanes = Team::kLanes;
  using Lanes = float[kLanes];

  /// `memory` has its sums and scales. With `ties_compressed`, the first two images have one phase.
  GPUPROC_HOST_DEVICE Estimator(const Team& team, LinkMemory<kSize>& memory, bool ties_compressed)
      : team_(team), memory_(memory), matrix_(team, memory.lines), ties_(ties_compressed) {}

  [[nodiscard]] GPUPROC_HOST_DEVICE Complex64 coherence(int i, int j) const {
    const float here = memory_.sums[i][j] * memory_.scales[i];
    const float mirrored = memory_.sums[j][i] * memory_.scales[i];
    return Complex64{here + mirrored, here - mirrored} * (0.5F * memory_.scales[j]);
  }

  /// False if |C| is not positive definite.
  GPUPROC_HOST_DEVICE bool weigh_for_emi() {
    constexpr float kJitter = 1e-6F;
    GPUPROC_UNROLLED_ON_GPU
    for (int j = 0; j < kSize; ++j) {
      for (int l = 0; l < kLanes; ++l) {
        const float size = magnitude(team_.row(l), j);
        matrix_.re[j][l] = team_.row(l) == j ? 1 + kJitter : size;
      }
    }
    if (!matrix_.template invert<false>()) return false;
    GPUPROC_UNROLLED_ON_GPU
    for (int j = 0; j < kSize; ++j) {
      for (int l = 0; l < kLanes; ++l) weight(l, j) = matrix_.real_inverse(l, j);
    }
    shift_ = 0.99F;  // Where all phases agree, the least eigenvalue is 1.
    return true;
  }

  GPUPROC_HOST_DEVICE void weigh_for_evd() {
    Lanes squares{};
    GPUPROC_ROLLED
    for (int j = 0; j < kSize; ++j) {
      for (int l = 0; l < kLanes; ++l) {
        const float square = power(coherence(team_.row(l), j));
        weight(l, j) = -sqrtf(square);
        squares[l] += square * square;
      }
    }
    shift_ = -1.001F * sqrtf(team_.sum(squares));  // No eigenvalue exceeds the Frobenius norm.
  }

  /// EMI's weights for dates far apart are mostly noise, and from one ministack to the next their
  /// errors would add up. This keeps the pairs of nearby dates, those with the first compressed
  /// image that stand above the noise, and those that bridge a weaker link, such as a winter. It
  /// drops pairs that would repel, and makes up for it all on the diagonal.
  GPUPROC_HOST_DEVICE void keep_telling_pairs(bool has_compressed, int neighbours) {
    constexpr int kNearby = 7;
    const float of_noise = sqrtf(6 / static_cast<float>(neighbours));
    for (int l = 0; l < kLanes; ++l) {
      const int i = team_.row(l);
      memory_.links[i] = i > 0 ? magnitude(i, i - 1) : 1;
    }
    team_.sync();
    for (int l = 0; l < kLanes; ++l) {
      const int i = team_.row(l);
      float diagonal = 1;
      float weakest = 1;
      // First the later images, and then the earlier ones, each from the nearest on.
      GPUPROC_ROLLED
      for (int turn = 1; turn < kSize; ++turn) {
        const bool is_later = i + turn < kSize;
        const int j = is_later ? i + turn : kSize - 1 - turn;
        weakest = smaller(j == i - 1 ? 1 : weakest, memory_.links[is_later ? j : j + 1]);
        const float size = magnitude(i < j ? i : j, i < j ? j : i);
        const bool tells = (is_later ? j - i : i - j) <= kNearby ||
                           (has_compressed && i * j == 0 && size > of_noise) ||
                           weakest < larger(size, of_noise);
        weight(l, j) = tells ? smaller(weight(l, j), 0) : 0;
        diagonal -= weight(l, j) * size;
      }
      weight(l, i) = diagonal;
    }
  }

  /// By inverse iteration from the column `start` of C. Where that is slow, the shift moves closer
  /// to the eigenvalue; where it has passed that, the matrix is not definite and it moves back.
  GPUPROC_HOST_DEVICE bool find_vector(int start) {
    constexpr int kMostShifts = 12;
    for (int l = 0; l < kLanes; ++l) {
      const Complex64 z = coherence(team_.row(l), start);
      re[l] = z.re;
      im[l] = z.im;
    }
    bool is_found = false;
    float below = 0;
    float retreat = 0.05F;
    GPUPROC_ROLLED
    for (int attempt = 0; attempt < kMostShifts; ++attempt) {
      load_shifted();
      if (!matrix_.template invert<true>()) {
        shift_ = is_found ? (below + shift_) / 2 : shift_ - retreat;
        retreat *= 4;
        continue;
      }
      is_found = true;
      below = shift_;
      const float distance = iterate();
      if (distance == 0) break;
      shift_ += 0.9F * distance;
    }
    return is_found;
  }

  GPUPROC_HOST_DEVICE const Complex64* share_vector() { return matrix_.share(re, im); }

  Lanes re;  ///< The eigenvector.
  Lanes im;

 private:
  [[nodiscard]] GPUPROC_HOST_DEVICE float magnitude(int i, int j) const {
    return sqrtf(power(coherence(i, j)));
  }
  GPUPROC_HOST_DEVICE float& weight(int l, int j) { return memory_.weights[j][team_.row(l)]; }

  /// An image that is absent gets the row of an identity matrix, and so stays zero in the vector.
  GPUPROC_HOST_DEVICE void load_shifted() {
    GPUPROC_UNROLLED_ON_GPU
    for (int j = 0; j < kSize; ++j) {
      for (int l = 0; l < kLanes; ++l) {
        const int i = team_.row(l);
        const Complex64 z = coherence(i, j) * weight(l, j);
        const float diagonal = memory_.scales[j] > 0 ? weight(l, j) - shift_ : 1;
        matrix_.re[j][l] = i == j ? diagonal : z.re;
        matrix_.im[j][l] = z.im;
      }
    }
    constexpr float kTie = 1000;  // The cost of a difference, far above any other.
    for (int l = 0; l < kLanes; ++l) {
      const float sign = team_.row(l) == 0 ? 1 : -1;
      const float tie = ties_ && team_.row(l) < 2 ? sign * kTie : 0;
      matrix_.re[0][l] += tie;
      matrix_.re[1][l] -= tie;
    }
  }

  /// 0 once the vector stands still; else at least the distance from the shift to the eigenvalue.
  GPUPROC_HOST_DEVICE float iterate() {
    constexpr int kMostSteps = 24;
    constexpr float kTolerance = 1e-5F;
    float shrink = 0;
    GPUPROC_ROLLED
    for (int step = 0; step < kMostSteps; ++step) {
      Lanes next_re;
      Lanes next_im;
      Lanes squares;
      matrix_.solve(re, im, next_re, next_im);
      for (int l = 0; l < kLanes; ++l) squares[l] = power(Complex64{next_re[l], next_im[l]});
      shrink = 1 / sqrtf(team_.sum(squares));
      for (int l = 0; l < kLanes; ++l) {
        const Complex64 next = Complex64{next_re[l], next_im[l]} * shrink;
        squares[l] = power(next - Complex64{re[l], im[l]});
        re[l] = next.re;
        im[l] = next.im;
      }
      if (!(team_.sum(squares) > kTolerance * kTolerance)) return 0;
    }
    return shrink;
  }

  Team team_;
  LinkMemory<kSize>& memory_;
  Hermitian<Team> matrix_;
  bool ties_;
  float shift_ = 0;
};

}  // namespace gpuproc::polsar
