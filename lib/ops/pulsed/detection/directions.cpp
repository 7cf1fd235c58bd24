#include "ops/pulsed/detection/directions.hpp"

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <complex>
#include <numbers>

#include "core/error.hpp"
#include "ops/pulsed/detection/likelihood.hpp"
#include "ops/pulsed/detection/series.hpp"

namespace gpuproc::detect {
namespace {

using Cosines = Eigen::Vector2d;
using Number = std::complex<double>;

/// A local maximum of the likelihood.
struct Lobe {
  Cosines at;
  double power = 0;  ///< The power of the whitened values that it explains.
  /// The curvature of that power, which over the noise is the inverse of the covariance.
  Eigen::Matrix2d information = Eigen::Matrix2d::Zero();
};

Cosines within_horizon(const Cosines& cosines) { return cosines / std::max(1.0, cosines.norm()); }

/// Makes the channels' noise independent and equal. A channel without noise is dead, and gets no
/// weight.
Eigen::MatrixXcd whitening_of(const ChannelNoise& noise) {
  const Index count = noise.channels();
  Eigen::MatrixXcd matrix(count, count);
  for (Index i = 0; i < count * count; ++i)
    matrix(i / count, i % count) = {noise.at(i / count, i % count).re,
                                    noise.at(i / count, i % count).im};
  for (Index i = 0; i < count; ++i)
    matrix(i, i) = noise.at(i, i).re > 0 ? 1.01 * noise.at(i, i).re : 1e12;
  return matrix.llt().matrixL().solve(Eigen::MatrixXcd::Identity(count, count));
}

}  // namespace

class DirectionFinder::Search {
 public:
  Search(const PulseTrain& train, double wavelength, const ChannelNoise& noise)
      : whitening_(whitening_of(noise)) {
    std::vector<Index> used;
    for (const EchoChannel& channel : train.channels) {
      for (const ChannelTerm& term : channel.terms) {
        if (std::ranges::count(used, term.stored) == 0) used.push_back(term.stored);
      }
    }
    radians_.resize(length_of(used), 3);
    Eigen::MatrixXcd weights = Eigen::MatrixXcd::Zero(train.channel_count(), length_of(used));
    for (Index channel = 0; channel < train.channel_count(); ++channel) {
      for (const auto& [stored, weight] : train.channels[channel].terms) {
        const Antenna& antenna = train.antennas[stored];
        const Index i = std::ranges::find(used, stored) - used.begin();
        weights(channel, i) =
            Number(weight.re, weight.im) / Number(antenna.gain.re, antenna.gain.im);
        radians_.row(i) =
            Eigen::RowVector3d::Map(antenna.place.data()) * (2 * std::numbers::pi / wavelength);
      }
    }
    radians_.rowwise() -= radians_.colwise().mean().eval();
    mixing_ = whitening_ * weights;
    lay_out_grid();
  }

  void find(double noise, Detection& row) const {
    row[kDirectionX] = row[kDirectionY] = row[kDirectionXError] = row[kDirectionYError] = NAN;
    const auto* given = reinterpret_cast<const std::complex<float>*>(row.channel_values.data());
    Eigen::VectorXcd values =
        whitening_ * Eigen::VectorXcf::Map(given, whitening_.cols()).cast<Number>();
    if (sees_.sum() == 0 || !(values.squaredNorm() > 0) || !values.allFinite()) return;
    // Single precision holds nothing that is 130 dB below the echo.
    noise = std::fmax(noise / values.squaredNorm(), 1e-13);
    values.normalize();
    const std::vector<Lobe> lobes = lobes_of(values, noise);
    if (lobes.empty()) return;
    const double highest = std::ranges::max(lobes, {}, &Lobe::power).power;
    // What no direction explains, such as a wrong calibration, is as uncertain as noise.
    const double free = std::max(real(values.size() - 1) - sees_.sum() / 2, 0.5);
    if (1 - highest > noise * (free + 4 * std::sqrt(free) + 3)) noise = (1 - highest) / free;
    const Lobe& chosen = *std::ranges::min_element(lobes, {}, [&](const Lobe& lobe) {
      return lobe.power > highest - 0.01 * noise ? lobe.at.norm() : HUGE_VAL;
    });
    for (const int axis : {0, 1}) {
      if (sees_[axis] == 0) continue;
      row[axis == 0 ? kDirectionX : kDirectionY] = chosen.at[axis];
      row[axis == 0 ? kDirectionXError : kDirectionYError] =
          one_sigma(beliefs_along(axis, lobes, highest, noise), chosen.at[axis]);
    }
  }

 private:
  /// A line of antennas sees only the cosine along itself.
  void lay_out_grid() {
    constexpr double kMostValues = 1 << 23;
    const Eigen::Vector3d extent = radians_.colwise().maxCoeff() - radians_.colwise().minCoeff();
    Index farthest = 0;
    radians_.rowwise().norm().maxCoeff(&farthest);
    const Eigen::Vector3d along = radians_.row(farthest).normalized();
    const bool is_line =
        (radians_ - radians_ * along * along.transpose()).norm() <= 1e-6 * extent.norm();
    for (const int axis : {0, 1}) {
      sees_[axis] = !is_line || std::abs(along[axis]) > 1 - 1e-9 ? 1 : 0;
      // Three steps lie between a lobe's top and its first null.
      const double steps = std::ceil((extent[axis] + extent[2]) * 3 / (2 * std::numbers::pi));
      half_[axis] = static_cast<Index>(sees_[axis] * std::clamp(steps, 2.0, kMostValues));
    }
    const Index columns = 2 * half_[0] + 1;
    const Index points = columns * (2 * half_[1] + 1);
    if (real(points) * real(mixing_.rows()) > kMostValues) {
      throw UsageError(About{"antennas"},
                       "the antennas span {:.0f} wavelengths, which leaves too many directions to "
                       "try; they must be in metres",
                       extent.norm() / (2 * std::numbers::pi));
    }
    table_.resize(points, mixing_.rows());
    for (Index i = 0; i < points; ++i)
      table_.row(i) =
          (mixing_ * phases_from(point_at(i))).normalized().adjoint().cast<std::complex<float>>();
  }

  [[nodiscard]] Cosines point_at(Index i) const {
    const Index columns = 2 * half_[0] + 1;
    const Index row = i / columns;
    return within_horizon({real(i % columns - half_[0]) / real(std::max<Index>(half_[0], 1)),
                           real(row - half_[1]) / real(std::max<Index>(half_[1], 1))});
  }

  [[nodiscard]] Eigen::VectorXcd phases_from(const Cosines& at) const {
    const Eigen::Vector3d unit(at[0], at[1], std::sqrt(std::max(0.0, 1 - at.squaredNorm())));
    return (radians_ * unit).unaryExpr([](double angle) { return std::polar(1.0, angle); });
  }

  [[nodiscard]] bool is_summit(const Eigen::VectorXf& powers, Index i) const {
    const Index columns = 2 * half_[0] + 1;
    for (Index step = 0; step < 9; ++step) {
      const Index column = i % columns + step % 3 - 1;
      const Index other = (i / columns + step / 3 - 1) * columns + column;
      if (column < 0 || column >= columns || other < 0 || other >= powers.size()) continue;
      if (other < i ? powers[other] >= powers[i] : powers[other] > powers[i]) return false;
    }
    return true;
  }

  [[nodiscard]] std::vector<Lobe> lobes_of(const Eigen::VectorXcd& values, double noise) const {
    constexpr Index kMostLobes = 128;
    const Eigen::VectorXf powers = (table_ * values.cast<std::complex<float>>()).cwiseAbs2();
    // The grid may miss a lobe's top by almost half of its power.
    const double least = 0.55 * (powers.maxCoeff() - kNegligible * noise);
    std::vector<Index> summits;
    for (Index i = 0; i < powers.size(); ++i) {
      if (powers[i] >= least && is_summit(powers, i)) summits.push_back(i);
    }
    std::ranges::stable_sort(summits, std::greater(), [&](Index i) { return powers[i]; });
    summits.resize(std::min(length_of(summits), kMostLobes));
    const double step = 1 / real(std::max(half_[0], half_[1]));
    std::vector<Lobe> lobes;
    for (const Index i : summits) {
      const Lobe lobe = climb(values, point_at(i));
      const auto is_same = [&](const Lobe& other) {
        return (other.at - lobe.at).norm() < step / 2;
      };
      if (std::ranges::none_of(lobes, is_same)) lobes.push_back(lobe);
    }
    return lobes;
  }

  /// By Gauss and Newton's method, with the echo's amplitude solved for in each step.
  [[nodiscard]] Lobe climb(const Eigen::VectorXcd& values, Cosines at) const {
    constexpr int kMostSteps = 12;
    Lobe best;
    for (int round = 0; round < kMostSteps; ++round) {
      const Eigen::VectorXcd phases = phases_from(at);
      const Eigen::VectorXcd model = mixing_ * phases;
      const double energy = std::max(model.squaredNorm(), 1e-300);
      const Number amplitude = model.dot(values) / energy;
      const double power = std::norm(amplitude) * energy;
      if (round > 0 && power < best.power) {
        at = (at + best.at) / 2;
        continue;
      }
      const double height = std::sqrt(std::max(1 - at.squaredNorm(), 1e-3));
      const Eigen::MatrixX2d turning =
          (radians_.leftCols<2>() - radians_.col(2) * at.transpose() / height) * sees_.asDiagonal();
      Eigen::MatrixX2cd slopes = mixing_.lazyProduct(
          (phases * (Number(0, 1) * amplitude)).asDiagonal() * turning.cast<Number>());
      slopes -= (model * (model.adjoint() * slopes) / energy).eval();
      best = {at, power, 2 * slopes.adjoint().lazyProduct(slopes).real()};
      const Eigen::Matrix2d damped = best.information + 1e-9 * Eigen::Matrix2d::Identity();
      const Cosines gradient = 2 * (slopes.adjoint() * values).real();
      const Cosines move = damped.inverse() * gradient;
      if (move.dot(gradient) < 1e-14) break;
      const double steps =
          std::max(std::abs(move[0]) * real(half_[0]), std::abs(move[1]) * real(half_[1]));
      at = within_horizon(at + move / std::max(1.0, steps));
    }
    return best;
  }

  [[nodiscard]] static std::vector<Belief> beliefs_along(int axis, const std::vector<Lobe>& lobes,
                                                         double highest, double noise) {
    // Without any information, a cosine is spread evenly from -1 to 1.
    constexpr double kOfEvenSpread = 3;
    std::vector<Belief> beliefs;
    for (const Lobe& lobe : lobes) {
      if (highest - lobe.power > kNegligible * noise) continue;
      const Eigen::Matrix2d covariance =
          (lobe.information / noise + kOfEvenSpread * Eigen::Matrix2d::Identity()).inverse();
      beliefs.push_back(
          {lobe.at[axis], std::sqrt(covariance(axis, axis)),
           std::exp((lobe.power - highest) / noise) * std::sqrt(covariance.determinant())});
    }
    return beliefs;
  }

  Eigen::MatrixXcd whitening_;
  Eigen::MatrixXcd mixing_;      // From the antennas to the whitened channels.
  Eigen::MatrixX3d radians_;     // Each antenna's phase for each of an echo's three cosines.
  Cosines sees_;                 // 1 for each cosine that the antennas can tell, and else 0.
  std::array<Index, 2> half_{};  // The grid's points on either side of zero.
  Eigen::MatrixXcf table_;       // Each point's model, conjugated and of length 1.
};

DirectionFinder::DirectionFinder(const PulseTrain& train, double wavelength,
                                 const ChannelNoise& noise)
    : search_(std::make_unique<Search>(train, wavelength, noise)) {}

DirectionFinder::~DirectionFinder() = default;

void DirectionFinder::find(double noise, Detection& row) const { search_->find(noise, row); }

Receivers::Receivers(PulseTrain all, ChannelNoise measured, bool is_mirrored)
    : train(std::move(all)), noise(std::move(measured)) {
  if (train.antennas.empty()) return;
  directions.emplace(train, (is_mirrored ? -kSpeedOfLight : kSpeedOfLight) / train.carrier.value(),
                     noise);
}

void Receivers::describe(std::span<const Complex128> values, double mean_noise,
                         Detection& row) const {
  for (const Complex128 value : values) row.channel_values.push_back(narrowed(value));
  if (directions) directions->find(mean_noise, row);
}

}  // namespace gpuproc::detect
