#include <gtest/gtest.h>

#include <future>

#include "api/gpuproc.hpp"
#include "selftest/check.hpp"
#include "tests/support/devices.hpp"

namespace gpuproc {
namespace {

std::vector<api::Complex> random_values(Index count, Index seed) {
  std::vector<api::Complex> values;
  for (const Complex64 value : random_samples(count, seed)) values.emplace_back(value.re, value.im);
  return values;
}

std::optional<api::Error::Kind> failure_of_call(const std::function<void()>& call) {
  try {
    call();
  } catch (const api::Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

class Api : public DeviceTest {
 protected:
  static constexpr Index kPulses = 5;
  static constexpr Index kSamples = 90;
  static constexpr Index kLength = 21;

  [[nodiscard]] Exact product(Index pulse, Index delay, Index j) const {
    return Exact(echo_[pulse * kSamples + delay + j]) * std::conj(Exact(tx_[j]));
  }

  std::vector<api::Complex> echo_ = random_values(kPulses * kSamples, 1);
  std::vector<api::Complex> tx_ = random_values(kLength, 2);
  api::Pulses pulses_{{echo_.data(), {kPulses, kSamples}}, {tx_.data(), {kLength}}, {69, 0, 7}};
};

TEST_P(Api, CorrelatesInChunksFromSeveralThreads) {
  api::Processor processor({.device = GetParam(), .max_memory = 4 * kKiB});
  EXPECT_TRUE(processor.device().starts_with(GetParam()));
  auto other = std::async(std::launch::async, [&] { return processor.correlate(pulses_, true); });
  const api::Array<api::Complex> s = processor.correlate(pulses_, true);
  ASSERT_EQ(s.shape, (api::Shape{kPulses, 3, kLength}));
  EXPECT_EQ(other.get().values, s.values);
  RelativeError error;
  for (Index i = 0; i < length_of(s.values); ++i) {
    error.add(s.values[i], product(i / kLength / 3, pulses_.delays[i / kLength % 3], i % kLength));
  }
  EXPECT_LT(error.value(), 2e-7);
}

TEST_P(Api, KeepsThePulseAxisOfOneRow) {
  pulses_.echo.shape = {1, kSamples};
  EXPECT_EQ(api::Processor({GetParam()}).correlate(pulses_).shape, (api::Shape{1, 3, kLength}));
}

TEST_P(Api, SpectrumAveragesTheValidPulsesOfEachPeriod) {
  constexpr Index kLines = 12;
  echo_[kSamples + 3] = std::numeric_limits<float>::quiet_NaN();
  const api::Spectrum spectrum =
      api::Processor({GetParam()})
          .spectrum(pulses_, {.integrate = 3, .decimate = 2, .nfft = kLines});
  ASSERT_EQ(spectrum.power.shape, (api::Shape{2, 3, kLines}));
  EXPECT_EQ(spectrum.pulses, (std::vector<Index>{2, 2}));
  double energy = 0;
  for (const api::Complex value : tx_) energy += std::norm(value);
  const std::vector<std::vector<Index>> valid{{0, 2}, {3, 4}};
  RelativeError error;
  for (Index i = 0; i < length_of(spectrum.power.values); ++i) {
    double power = 0;
    for (const Index pulse : valid[i / kLines / 3]) {
      Exact line = 0;
      for (Index j = 0; j < kLength; ++j) {
        const Index steps = (i % kLines - kLines / 2) * (j / 2);
        line += product(pulse, pulses_.delays[i / kLines % 3], j) *
                std::polar(1.0, -2 * M_PI * static_cast<double>(steps) / kLines);
      }
      power += std::norm(line) / energy / 2;
    }
    error.add(spectrum.power.values[i], power);
  }
  EXPECT_LT(error.value(), 1e-5);
}

TEST_P(Api, CovarianceAveragesLooksAndCrossChannels) {
  const std::vector<api::Complex> all = random_values(Index{4} * 35, 3);
  const auto channel = [&](Index i) { return api::Samples{all.data() + 35 * i, {7, 5}}; };
  const api::Array<api::Complex> c =
      api::Processor({GetParam()})
          .covariance({channel(0), channel(1), channel(2), channel(3)}, {3, 2});
  ASSERT_EQ(c.shape, (api::Shape{2, 2, 3, 3}));
  RelativeError error;
  for (Index i = 0; i < length_of(c.values); ++i) {
    Exact sum = 0;
    for (Index look = 0; look < 6; ++look) {
      const Index pixel = (i / 18 * 3 + look / 2) * 5 + i / 9 % 2 * 2 + look % 2;
      const std::array<Exact, 3> k{all[pixel],
                                   (Exact(all[35 + pixel]) + Exact(all[105 + pixel])) / M_SQRT2,
                                   all[70 + pixel]};
      sum += k[i / 3 % 3] * std::conj(k[i % 3]);
    }
    error.add(c.values[i], sum / 6.0);
  }
  EXPECT_LT(error.value(), 1e-6);
}

TEST_P(Api, RefusesWhatDoesNotFitAndGoesOn) {
  using Kind = api::Error::Kind;
  api::Processor processor({GetParam()});
  const auto correlating = [&](const api::Pulses& pulses) {
    return failure_of_call([&] { static_cast<void>(processor.correlate(pulses)); });
  };
  EXPECT_EQ(correlating({pulses_.echo, pulses_.tx, {70}}), Kind::input);
  EXPECT_EQ(correlating({pulses_.echo, pulses_.tx, {-1}}), Kind::input);
  EXPECT_EQ(correlating({pulses_.echo, pulses_.tx, {}}), Kind::input);
  EXPECT_EQ(correlating({{nullptr, {9}}, pulses_.tx, {0}}), Kind::input);
  EXPECT_EQ(correlating({{echo_.data(), {-2, -45}}, pulses_.tx, {0}}), Kind::input);
  EXPECT_EQ(failure_of_call([&] { (void)processor.spectrum(pulses_, {.nfft = 20}); }), Kind::usage);
  EXPECT_EQ(failure_of_call([&] { (void)processor.spectrum(pulses_, {.decimate = -1}); }),
            Kind::usage);
  EXPECT_EQ(failure_of_call([&] {
              (void)processor.covariance({pulses_.echo, pulses_.echo, pulses_.tx});
            }),
            Kind::input);
  EXPECT_EQ(failure_of_call([] { api::Processor({"abacus"}); }), Kind::usage);
  EXPECT_EQ(failure_of_call([] { api::Processor({"cuda:999"}); }), Kind::device);
  EXPECT_EQ(failure_of_call([&] {
              (void)api::Processor({GetParam(), 1, 8}).correlate(pulses_);
            }),
            Kind::device);
  EXPECT_EQ(correlating(pulses_), std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(Devices, Api, testing::Values("cpu", "cuda"), device_name);

}  // namespace
}  // namespace gpuproc
