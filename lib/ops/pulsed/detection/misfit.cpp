#include "ops/pulsed/detection/misfit.hpp"

#include <Eigen/Cholesky>
#include <complex>
#include <numbers>

#include "ops/pulsed/detection/chances.hpp"

namespace gpuproc::detect {
namespace {

constexpr Index kReach = Echo::kCorrectionReach;
constexpr Index kUnknowns = 2 * kReach + 1;

std::complex<double> standard(Complex128 value) { return {value.re, value.im}; }

/// The least-squares problem for a correction, to which each group of pulses adds.
struct NormalEquations {
  void add(const LagSums& sums, Index group, const Echo& echo, Complex128 amplitude) {
    const Index lags = sums.lags();
    const PulseGroup& pulses = sums.groups()[group];
    const double place = pulses.delay_of(echo.track) - real(pulses.origin - sums.half());
    const Taps own = taps_of(echo.response, place);
    const Taps plain = taps_of(kPlainResponse, place);
    const auto weighted = [](const Complex128* values, const Taps& taps, Index shift) {
      Complex128 sum{};
      for (Index k = 0; k < kTaps; ++k)
        sum = sum + values[taps.first + shift + k] * taps.weights[k];
      return sum;
    };
    const Complex128* overlaps = sums.overlaps(group);
    std::vector<Complex128> column(lags);
    for (Index lag = 0; lag < lags; ++lag)
      column[lag] = sums.sums(group)[lag] - weighted(overlaps + lag * lags, own, 0) * amplitude;
    for (Index i = 0; i < kUnknowns; ++i)
      sides[i] += standard(weighted(column.data(), plain, i - kReach) * conj(amplitude));
    for (Index j = 0; j < kUnknowns; ++j) {
      for (Index lag = 0; lag < lags; ++lag)
        column[lag] = weighted(overlaps + lag * lags, plain, j - kReach);
      for (Index i = 0; i < kUnknowns; ++i)
        matrix(i, j) += standard(weighted(column.data(), plain, i - kReach) * power(amplitude));
    }
  }

  Eigen::MatrixXcd matrix = Eigen::MatrixXcd::Zero(kUnknowns, kUnknowns);
  Eigen::VectorXcd sides = Eigen::VectorXcd::Zero(kUnknowns);
};

}  // namespace

double spill_at(const Waveform& waveform, double samples, double cycles) {
  // A filter spreads an echo over a few samples, or over a part of a long baud.
  const double resolution = waveform.resolution;
  const double scale = std::max(std::sqrt(std::min(resolution, 1.5) * resolution), resolution / 2);
  const double squared = std::pow(samples / scale, 2) + cycles * cycles;
  return std::min(1.0, 0.25 / (squared * squared));
}

double ringing_at(const Echo& echo, double samples) {
  const double distance = std::abs(samples);
  if (echo.correction.empty() || distance < real(kReach) || distance > real(2 * kReach)) return 0;
  // The ringing falls at least as 1 / distance. It beats against the sample rate, so any few taps
  // may lie near a null.
  constexpr Index kFirstOuterTap = 3;
  constexpr double kBetweenTaps = 4;
  double height = 0;
  for (Index tap = -kReach; tap <= kReach; ++tap) {
    if (std::abs(tap) >= kFirstOuterTap)
      height = std::max(height, power(echo.correction[kReach + tap]) * real(tap * tap));
  }
  constexpr double kOfSheerEdge = std::numbers::inv_pi * std::numbers::inv_pi;
  return std::min(kBetweenTaps * height, kOfSheerEdge) / (distance * distance);
}

Misfit::Misfit(Residual& residual, const Echo& echo, bool fades, double noise) {
  const LagSums sums(residual, echo.track,
                     {.groups = fades ? LagSums::kMostGroups : 1, .reach = kReach});
  std::vector<Match> matches;
  Match all;
  for (const PulseGroup& group : sums.groups()) {
    matches.push_back(sums.match(length_of(matches), echo.response, group.delay_of(echo.track)));
    all = {all.sum + matches.back().sum, all.energy + matches.back().energy};
  }
  NormalEquations equations;
  double target = 0;
  for (Index group = 0; group < length_of(matches); ++group) {
    const Match& match = fades ? matches[group] : all;
    if (!(match.energy > 0)) continue;
    const Complex128 amplitude = match.sum * (1 / match.energy);
    equations.add(sums, group, echo, amplitude);
    target += power(amplitude) * matches[group].energy;
  }

  // A narrow code tells fewer taps apart, and the rest are held near zero.
  const Eigen::MatrixXcd& matrix = equations.matrix;
  Eigen::MatrixXcd damped = matrix;
  damped.diagonal().array() += std::max(1e-5 * target, noise);
  const Eigen::LLT<Eigen::MatrixXcd> solver(damped);
  if (solver.info() != Eigen::Success) return;
  const Eigen::VectorXcd taps = solver.solve(equations.sides);
  const double free = std::max(solver.solve(matrix).trace().real() - 1.5, 1.0);
  const double explained = equations.sides.dot(taps).real();

  const Eigen::VectorXcd odd = (taps - taps.reverse().conjugate()) / 2;
  const double bend = odd.dot(matrix.lazyProduct(odd)).real();
  if (bend > noise * (free / 2 + 3 * std::sqrt(free / 2) + 2)) of_phase = bend / (free / 2);
  if (!(explained > noise * rarely_exceeded_sum(free))) return;
  for (Index i = 0; i < kUnknowns; ++i) {
    correction.push_back({taps[i].real(), taps[i].imag()});
    const double point = std::norm(equations.sides[i]) / matrix(i, i).real();
    const double spill = spill_at(*residual.period.waveform, real(i - kReach)) * target;
    has_point = has_point || point > std::max({15 * noise, 0.3 * explained, spill});
  }
}

}  // namespace gpuproc::detect
