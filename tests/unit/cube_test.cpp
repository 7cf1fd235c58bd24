#include "kernels/fused/cube.hpp"

#include <gtest/gtest.h>

#include "selftest/check.hpp"

namespace gpuproc::fused {
namespace {

Exact root(Index exponent, Index length) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(exponent % length) /
                             static_cast<double>(length));
}

/// Transforms each of `inputs` as a block does, one pencil after another, with each pencil's last
/// pass followed at once by the next transform's first.
template <class Shape>
std::vector<Complex64> transform_on_host(const std::vector<Complex64>& inputs) {
  std::vector<Complex64> twiddles(Shape::kTwiddles);
  for (int i = 0; i < Shape::kTwiddles; ++i) {
    const Exact value = root(Shape::twiddle_exponent(i), Shape::kLength);
    twiddles[i] = {static_cast<float>(value.real()), static_cast<float>(value.imag())};
  }
  std::vector<Complex64> cells(Shape::kCells, Complex64{NAN, NAN});
  std::vector<Complex64> outputs(inputs.size());
  const Index count = length_of(inputs) / Shape::kLength;
  for (Index n = 0; n <= count; ++n) {
    for (int t = 0; t < Shape::kPencils; ++t) {
      const auto pencil = Shape::pencil(cells.data(), t, n % 2 != 0);
      const auto place = [&](Index which, Index i) {
        return which * Shape::kLength + t + i * Shape::kPencils;
      };
      Complex64 x[Shape::kRadix];
      Shape::read(pencil, x);
      Shape::last_pass(x, t, twiddles.data());
      for (int i = 0; i < Shape::kRadix; ++i) {
        if (n > 0) outputs[place(n - 1, i)] = x[i];
        if (n < count) x[i] = inputs[place(n, i)];
      }
      Shape::first_pass(x, t, twiddles.data(), pencil);
    }
    for (int u = 0; u < Shape::kMiddlePencils; ++u) Shape::middle_pass(cells.data(), u);
  }
  return outputs;
}

/// Compares some frequencies with the definition, and the rest through Parseval's theorem.
void expect_dft(std::span<const Complex64> input, std::span<const Complex64> output) {
  const Index length = length_of(input);
  std::vector<Exact> roots(length);
  double surplus = 0;
  for (Index j = 0; j < length; ++j) {
    roots[j] = root(j, length);
    surplus += power(output[j]) / static_cast<double>(length) - power(input[j]);
  }
  EXPECT_NEAR(surplus / static_cast<double>(length), 0, 2e-6) << length;
  RelativeError error;
  for (Index i = 0; i < 41; ++i) {
    const Index k = i * 7919 % length;
    Exact sum = 0;
    for (Index j = 0; j < length; ++j) sum += exact(input[j]) * roots[j * k % length];
    error.add(exact(output[k]), sum);
  }
  EXPECT_LT(error.value(), 2e-6) << length;
}

template <int R, int M>
void expect_right_both_ways_round() {
  constexpr Index kLength = Cube<R, M>::kLength;
  const std::vector<Complex64> inputs = random_samples(2 * kLength, kLength);
  const std::vector<Complex64> outputs = transform_on_host<Cube<R, M>>(inputs);
  for (const Index first : {Index{0}, kLength}) {
    expect_dft(std::span(inputs).subspan(first, kLength),
               std::span(outputs).subspan(first, kLength));
  }
}

TEST(Cube, EveryShapeOfPulseDopplerIsRight) {
  expect_right_both_ways_round<8, 1>();
  expect_right_both_ways_round<10, 1>();
  expect_right_both_ways_round<8, 2>();
  expect_right_both_ways_round<10, 2>();
  expect_right_both_ways_round<16, 1>();
  expect_right_both_ways_round<8, 8>();
  expect_right_both_ways_round<16, 4>();
  expect_right_both_ways_round<16, 16>();
  expect_right_both_ways_round<16, 32>();
}

}  // namespace
}  // namespace gpuproc::fused
