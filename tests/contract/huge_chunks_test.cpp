#include "ops/polsar/covariance/covariance.hpp"
#include "ops/pulsed/correlate/correlate.hpp"
#include "selftest/check.hpp"
#include "tests/support/devices.hpp"

namespace gpuproc {
namespace {

constexpr Index kWrap = Index{1} << 32;

/// One chunk of more than 2^32 complex values, which stays on the device.
class HugeChunk : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (device().usable_memory() < 48 * kGiB) GTEST_SKIP() << "needs 48 GiB of free memory";
  }

  /// Compares the values at both ends, and around 2^31 and 2^32, with expected(index).
  void expect_values(const Computation& computation, const std::function<Exact(Index)>& expected) {
    constexpr Index kStretch = 100000;
    const Tiling whole{computation.layout().rows, 1};
    const Index count = computation.layout().bytes() / 8;
    ASSERT_GT(count, kWrap + kStretch);
    const Footprint bytes = computation.footprint(whole, device());
    const Buffer host = device().allocate_staging(bytes.input);
    const Buffer input = device().allocate(bytes.input);
    const Buffer output = device().allocate(bytes.output);
    const Buffer resident = device().allocate(bytes.resident);
    const StepReader read_step = computation.start(whole, device());
    const std::unique_ptr<Stream> stream = device().make_stream();
    const Step step = read_step({0, whole.rows}, 0, host.get());
    stream->fill(output.get(), std::byte{0xff}, bytes.output);
    stream->copy(input.get(), host.get(), step.input_bytes);
    const StepMemory memory{input.get(), output.get(), resident.get(), host.get()};
    if (step.prepare) step.prepare(memory, *stream);
    step.compute(memory, *stream);

    for (const Index first :
         {Index{0}, (kWrap - kStretch) / 2, kWrap - kStretch / 2, count - kStretch}) {
      stream->copy(host.get(), output.get() + 8 * first, 8 * kStretch);
      stream->record()->wait();
      RelativeError error;
      for (Index i = 0; i < kStretch; ++i) {
        error.add(exact(reinterpret_cast<Complex64*>(host.get())[i]), expected(first + i));
      }
      EXPECT_LT(error.value(), 2e-7) << "from element " << first;
    }
  }
};

TEST_P(HugeChunk, OfCorrelateIsRightToTheLastElement) {
  constexpr Index kGates = 172001;
  constexpr Index kLength = 25000;
  const std::vector<Complex64> echo = random_samples(kGates + kLength, 1);
  const std::vector<Complex64> tx = random_samples(kLength, 2);
  std::vector<double> ranges(kGates);
  for (Index i = 0; i < kGates; ++i) ranges[i] = static_cast<double>(i);
  const PulseTrain train =
      train_of_rows(memory_source("echo", {length_of(echo)}, echo),
                    memory_source("tx", {kLength}, tx), make_gates(ranges, 1, "ranges"));
  expect_values(*make_correlate(train, {}), [&](Index i) {
    return exact(echo[i / kLength + i % kLength]) * exact(tx[i % kLength]);
  });
}

/// An image whose row r is `samples` from r on, so that no two rows are alike.
class SlidingRows final : public Source {
 public:
  SlidingRows(Extent shape, Index seed)
      : Source({"rows", {shape.rows, shape.columns}, native_encoding(ElementType::complex64)}),
        samples_(random_samples(shape.rows + shape.columns, seed)) {}

  void read(const Box& box, ElementType /*type*/, std::byte* out) const override {
    for (Index row = 0; row < box.count[0]; ++row) {
      std::copy_n(&samples_[box.start[0] + row + box.start[1]], box.count[1],
                  reinterpret_cast<Complex64*>(out) + row * box.count[1]);
    }
  }

  [[nodiscard]] Exact at(Index pixel) const {
    return exact(samples_[pixel / shape()[1] + pixel % shape()[1]]);
  }

 private:
  std::vector<Complex64> samples_;
};

TEST_P(HugeChunk, OfCovarianceIsRightToTheLastElement) {
  polsar::Scene scene;
  std::vector<std::shared_ptr<SlidingRows>> channels;
  for (const char* name : {"HH", "HV", "VV"}) {
    channels.push_back(std::make_shared<SlidingRows>(Extent{23901, 19999}, length_of(channels)));
    scene.channels.push_back({name, channels.back()});
  }
  const auto k = [&](Index pixel, Index i) {
    return channels[i]->at(pixel) * (i == 1 ? std::sqrt(2.0) : 1.0);
  };
  expect_values(*polsar::make_covariance(scene, {}, polsar::MatrixFormat::full),
                [&](Index i) { return k(i / 9, i % 9 / 3) * std::conj(k(i / 9, i % 3)); });
}

INSTANTIATE_TEST_SUITE_P(On, HugeChunk, testing::Values("cuda"), device_name);

}  // namespace
}  // namespace gpuproc
