#include <gtest/gtest.h>

#include "core/random.hpp"
#include "ops/arrays/matmul/panels.hpp"

namespace gpuproc {
namespace {

constexpr ProductSizes kSquare{5040, 5040, 5040, ElementType::complex64};
constexpr Index kMatrixBytes = Index{5040} * 5040 * 8;

TEST(MatmulPanels, KeepABThatFitsOnTheDevice) {
  for (const Index budget : {kMatrixBytes * 13 / 10, 80 * kGiB}) {
    EXPECT_TRUE(kSquare.panels(kSquare.preferred_tiling(Backend::cuda, budget)).b_resident);
  }
}

TEST(MatmulPanels, StayLargeUnderAQuarterOfTheData) {
  const Tiling tiling = kSquare.preferred_tiling(Backend::cuda, 3 * kMatrixBytes / 4);
  const Panels panels = kSquare.panels(tiling);
  EXPECT_FALSE(panels.b_resident);
  EXPECT_GE(std::min(tiling.rows, panels.columns), 1680);
  EXPECT_GE(panels.inner, 256);
}

TEST(MatmulPanels, FitTheirSlotsAndBlasAndGrowWithTheTiling) {
  const RandomField random(1);
  Index draws = 0;
  const auto up_to = [&](Index most) {  // Small values are as likely as large ones.
    const Index limit = std::min(most, Index{1} << random.bits(draws++) % 40);
    return static_cast<Index>(random.bits(draws++) % limit) + 1;
  };
  for (int trial = 0; trial < 20000; ++trial) {
    const ProductSizes sizes{up_to(kHuge), up_to(kHuge), up_to(kHuge), ElementType::complex128};
    const Tiling large{up_to(sizes.rows), up_to(sizes.full_depth())};
    const Panels panels = sizes.panels(large);
    ASSERT_LE(std::max(panels.columns, panels.inner), kGiB);
    ASSERT_TRUE(panels.b_resident || panels.columns * panels.inner <= panels.b_per_step);

    const Footprint more = sizes.footprint(large, Backend::cuda);
    const Footprint less = sizes.footprint({up_to(large.rows), up_to(large.depth)}, Backend::cuda);
    ASSERT_LE(less.input, more.input);
    ASSERT_LE(less.output, more.output);
    ASSERT_LE(less.resident, more.resident);
  }
}

}  // namespace
}  // namespace gpuproc
