#include "ops/catalogue.hpp"
#include "selftest/pulsed/correlate.hpp"
#include "tests/support/devices.hpp"

namespace gpuproc {
namespace {

using Kernels = DeviceTest;

TEST(Selftest, HasChecksForEveryOperation) {
  for (const Operation& operation : catalogue()) {
    const auto suite = std::ranges::find(suites(), operation.name, &Suite::operation);
    ASSERT_NE(suite, suites().end()) << operation.name;
    EXPECT_FALSE(suite->checks().empty()) << operation.name;
  }
}

TEST_P(Kernels, PassTheChecksOfEveryOperation) {
  for (const Suite& suite : suites()) {
    for (const Check& check : suite.checks()) {
      EXPECT_LE(check.run(device()), check.tolerance) << check.name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Kernels, testing::Values("cpu", "deferred", "cuda"), device_name);

using LargeKernels = DeviceTest;

TEST_P(LargeKernels, CorrelateWritesEveryElementWhenNoBlockDividesTheSize) {
  const CorrelateCase sizes{1, 2000, 25000, {.block = Extent{16, 16}}, {.chunking = {.count = 1}}};
  EXPECT_LE(correlate_error(sizes, device()), 2e-7);
}

INSTANTIATE_TEST_SUITE_P(On, LargeKernels, testing::Values("cpu", "cuda"), device_name);

}  // namespace
}  // namespace gpuproc
