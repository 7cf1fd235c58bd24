#include "apps/gpuproc/command.hpp"
#include "core/packing.hpp"
#include "ops/correlate/checks.hpp"
#include "tests/support/devices.hpp"

namespace gpuproc {
namespace {

using Kernels = DeviceTest;

TEST_P(Kernels, PassTheChecksOfEveryCommand) {
  Index count = 0;
  for (const Command& command : commands()) {
    if (command.checks == nullptr) continue;
    for (const Check& check : command.checks()) {
      EXPECT_LE(check.run(device()), check.tolerance) << check.name;
      ++count;
    }
  }
  EXPECT_GT(count, 0);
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
