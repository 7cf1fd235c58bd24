#include "ops/pulsed/detection/channel_noise.hpp"

#include <Eigen/Eigenvalues>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/series.hpp"
#include "ops/statistics.hpp"

namespace gpuproc::detect {
namespace {

/// Noise passes its median this many times in under one cell of 200.
constexpr double kEcho = 8;

std::vector<Index> cells_of_noise(View<const Complex64, 2> values) {
  std::vector<float> powers(values.shape[1]);
  for (Index channel = 0; channel < values.shape[0]; ++channel) {
    for (Index cell = 0; cell < values.shape[1]; ++cell)
      powers[cell] += power(values[channel][cell]);
  }
  std::ranges::replace(powers, 0.0F, NAN);
  std::vector<float> reordered = powers;
  const double most = kEcho * median_of(reordered);
  std::vector<Index> cells;
  for (Index cell = 0; cell < values.shape[1]; ++cell) {
    if (powers[cell] < most) cells.push_back(cell);
  }
  return cells;
}

}  // namespace

ChannelNoise::ChannelNoise(View<const Complex64, 2> values)
    : channels_(values.shape[0]), matrix_(channels_ * channels_) {
  const std::vector<Index> cells = cells_of_noise(values);
  const Index count = length_of(cells);
  if (count < 4 * channels_) {
    for (Index i = 0; i < channels_; ++i) matrix_[i * (channels_ + 1)] = {1, 0};
    return;
  }
  std::vector<Complex64> kept;
  kept.reserve(channels_ * count);
  for (Index channel = 0; channel < channels_; ++channel) {
    for (const Index cell : cells) kept.push_back(values[channel][cell]);
  }
  const double mean = energy_of(kept.data(), length_of(kept)) / real(channels_);
  scale_code(kept.data(), 1 / std::sqrt(mean), false, length_of(kept));
  for (Index row = 0; row < channels_; ++row) {
    for (Index column = 0; column <= row; ++column) {
      const Complex128 sum = inner_product(&kept[row * count], &kept[column * count], count);
      matrix_[column * channels_ + row] = conj(sum);
      matrix_[row * channels_ + column] = sum;
    }
  }
}

double ChannelNoise::power_in(std::span<const Complex128> beam) const {
  double sum = 0;
  for (Index row = 0; row < channels_; ++row) {
    for (Index column = 0; column < channels_; ++column)
      sum += (conj(beam[row]) * at(row, column) * beam[column]).re;
  }
  return std::max(sum, 1e-6);
}

/// Far out, the logarithm of a sum's tail is its Chernoff exponent. That of the mean of n
/// independent powers, at t times their mean, is n (t - 1 - ln t).
double ChannelNoise::independent_channels(double chance) const {
  const auto* entries = reinterpret_cast<const std::complex<double>*>(matrix_.data());
  const Eigen::ArrayXd shares =
      Eigen::SelfAdjointEigenSolver<Eigen::MatrixXcd>(
          Eigen::MatrixXcd::Map(entries, channels_, channels_), Eigen::EigenvaluesOnly)
          .eigenvalues()
          .array()
          .max(0) /
      real(channels_);
  const auto level_at = [&](double tilt) { return (shares / (1 - tilt * shares)).sum(); };
  const double wanted = std::max(-0.85 * std::log(chance), 1.0);
  const double level = level_at(rising_root(
      [&](double tilt) { return tilt * level_at(tilt) + (1 - tilt * shares).log().sum() - wanted; },
      0, 0.9999 / shares.maxCoeff()));
  return std::clamp(wanted / (level - 1 - std::log(level)), 1.0, real(channels_));
}

std::vector<Complex128> unit_beam(std::vector<Complex128> values) {
  double energy = 0;
  for (const Complex128 value : values) energy += power(value);
  for (Complex128& value : values)
    value = energy > 0 ? value * (1 / std::sqrt(energy)) : Complex128{};
  if (!(energy > 0)) values.front() = {1, 0};
  return values;
}

}  // namespace gpuproc::detect
