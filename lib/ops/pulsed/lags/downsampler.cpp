#include "ops/pulsed/lags/downsampler.hpp"

#include <cmath>
#include <numbers>

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc {
namespace {

Complex128 turned_by(double cycles) {
  const double angle = 2 * std::numbers::pi * (cycles - std::round(cycles));
  return {std::cos(angle), std::sin(angle)};
}

}  // namespace

Downsampler::Downsampler(Index factor, double frequency) : factor_(factor), frequency_(frequency) {
  for (Index j = 0; frequency != 0 && j < factor; ++j) {
    turns_.push_back(narrowed(turned_by(frequency * static_cast<double>(j))));
  }
}

void Downsampler::operator()(const Complex64* samples, Range blocks, Complex64* out) const {
  const double scale = 1 / static_cast<double>(factor_);
  if (turns_.empty()) {
    for (Index block = 0; block < blocks.size(); ++block) {
      Complex128 sum{};
      for (Index j = 0; j < factor_; ++j) sum = sum + widened(*samples++);
      out[block] = narrowed(sum * scale);
    }
    return;
  }
  const double per_block = -frequency_ * static_cast<double>(factor_);
  const Complex128 step = turned_by(per_block);
  Complex128 turn = turned_by(per_block * static_cast<double>(blocks.begin)) * scale;
  for (Index block = 0; block < blocks.size(); ++block, turn = turn * step) {
    out[block] = narrowed(inner_product(samples + block * factor_, turns_.data(), factor_) * turn);
  }
}

}  // namespace gpuproc
