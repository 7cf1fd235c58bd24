#include "kernels/fft/cpu_fft.hpp"

#include <gtest/gtest.h>

#include <complex>
#include <numbers>

#include "core/random.hpp"
#include "selftest/check.hpp"

namespace gpuproc {
namespace {

using Series = std::vector<Complex64>;

/// The error of some bins against the definition in double precision, over the root mean square of
/// all bins.
double error_of(const Series& series, const Series& bins) {
  const Index length = length_of(bins);
  const Index tried = std::min<Index>(length, length > 4096 ? 6 : 24);
  double energy = 0;
  for (const Complex64 value : series) energy += power(value);
  double error = 0;
  for (Index i = 0; i < tried; ++i) {
    const Index k = (length - 1 + i * 1000003) % length;
    const std::complex<double> step = std::polar(
        1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length));
    std::complex<double> sum;
    for (Index j = length_of(series) - 1; j >= 0; --j)
      sum = sum * step + std::complex<double>(series[j].re, series[j].im);
    error += std::norm(sum - std::complex<double>(bins[k].re, bins[k].im));
  }
  return std::sqrt(error / static_cast<double>(tried) / energy);
}

/// Scratch memory that is full of NaN, so that no result can rest on what it held.
class Scratch {
 public:
  explicit Scratch(Index length) : values_(CpuFft::needs(length).scratch + 8, {NAN, NAN}) {}

  Complex64* get() {
    const auto address = static_cast<Index>(reinterpret_cast<std::uintptr_t>(values_.data()));
    return values_.data() + (round_up(address, 64) - address) / Index{sizeof(Complex64)};
  }

 private:
  Series values_;
};

TEST(CpuFft, IsTheDftAtEveryShortLength) {
  for (Index length = 1; length <= 600; ++length) {
    const Series series = random_samples(length, length);
    EXPECT_LT(error_of(series, CpuFft(length)(series)), 2e-6) << length;
  }
}

TEST(CpuFft, IsTheDftAtLongAndAwkwardLengths) {
  const RandomField random(2);
  std::vector<Index> lengths{4096,       25000,  65521,  127L * 127, 131L * 131,
                             2L * 11597, 177147, 262144, 262147};
  while (lengths.size() < 30)
    lengths.push_back(601 + static_cast<Index>(random.bits(length_of(lengths)) % 49400));
  for (const Index length : lengths) {
    const Series series = random_samples(length, length);
    EXPECT_LT(error_of(series, CpuFft(length)(series)), 2e-6) << length;
  }
}

/// The bins of each of the `inputs`, when `together` of them are transformed in one call.
std::vector<Series> bins_of(const std::vector<FftInput>& inputs, Index length, Index together) {
  const CpuFft fft(length);
  Scratch scratch(length);
  std::vector<Series> all;
  const Range indices{0, length_of(inputs)};
  for (Index i = 0; i < divide_up(indices.size(), together); ++i) {
    fft.for_each(
        piece(indices, together, i), scratch.get(), [&](Index j, Complex64*) { return inputs[j]; },
        [&](Index, Complex64* bins) { all.emplace_back(bins, bins + length); });
  }
  return all;
}

TEST(CpuFft, FormsPaddedProductsAndGivesTheSameBitsInAnyCompany) {
  for (const Index length : {1, 2, 3, 7, 16, 61, 100, 127, 131, 509, 512, 513, 1021, 2000}) {
    std::vector<Series> values;
    std::vector<Series> factors;
    std::vector<FftInput> inputs;
    for (int i = 0; i < 19; ++i) {
      const Index count = 1 + static_cast<Index>(RandomField(length).bits(i) % length);
      values.push_back(random_samples(count, i));
      factors.push_back(random_samples(count, 19 + i));
      inputs.push_back(
          {values[i].data(), count, i % 2 == 0 ? factors[i].data() : nullptr, i % 3 == 0});
    }
    const std::vector<Series> together = bins_of(inputs, length, 19);
    const std::vector<Series> alone = bins_of(inputs, length, 1);
    for (int i = 0; i < 19; ++i) {
      for (Index j = 0; j < inputs[i].count; ++j) {
        if (inputs[i].conjugate) values[i][j] = conj(values[i][j]);
        if (inputs[i].factors != nullptr) values[i][j] = values[i][j] * factors[i][j];
      }
      EXPECT_LT(error_of(values[i], together[i]), 2e-6) << length << ", series " << i;
      EXPECT_TRUE(
          std::ranges::equal(together[i], alone[i],
                             [](Complex64 a, Complex64 b) { return a.re == b.re && a.im == b.im; }))
          << length << ", series " << i;
    }
  }
}

}  // namespace
}  // namespace gpuproc
