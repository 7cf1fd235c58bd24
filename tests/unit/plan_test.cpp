#include "plan/plan.hpp"

#include <gtest/gtest.h>

#include "core/error.hpp"
#include "core/random.hpp"

namespace gpuproc {
namespace {

Footprint per_row(Tiling tiling) { return {100 * tiling.rows, 900 * tiling.rows, 0}; }

std::vector<Index> chunk_sizes(Index rows, Chunking chunking, Index budget = kGiB) {
  const Plan plan = make_plan({{0, rows}, 1, {64, 1}, chunking, budget}, per_row);
  std::vector<Index> sizes(plan.chunk_count);
  for (Index i = 0; i < plan.chunk_count; ++i) sizes[i] = plan.chunk(i).size();
  return sizes;
}

TEST(Plan, ThirdsDifferByAtMostOneRow) {
  EXPECT_EQ(chunk_sizes(999, {.count = 3}), (std::vector<Index>{333, 333, 333}));
  EXPECT_EQ(chunk_sizes(1000, {.count = 3}), (std::vector<Index>{334, 333, 333}));
  EXPECT_EQ(chunk_sizes(1001, {.count = 3}), (std::vector<Index>{334, 334, 333}));
  EXPECT_EQ(chunk_sizes(2, {.count = 3}), (std::vector<Index>{1, 1}));
  EXPECT_EQ(chunk_sizes(10, {.count = 6}), (std::vector<Index>{2, 2, 2, 2, 1, 1}));
}

TEST(Plan, GivesUpOverlapBeforeTheRowsThatWereAskedFor) {
  EXPECT_EQ(chunk_sizes(10, {.rows = 99}), (std::vector<Index>{10}));
  EXPECT_EQ(chunk_sizes(10, {.rows = 6}, 6000), (std::vector<Index>{6, 4}));
  EXPECT_EQ(chunk_sizes(10, {.rows = 7}, 6000), (std::vector<Index>{2, 2, 2, 2, 2}));
}

TEST(Plan, NamesTheSizeThatOneRowNeeds) {
  EXPECT_EQ(chunk_sizes(2, {}, 1000), (std::vector<Index>{1, 1}));
  try {
    chunk_sizes(2, {}, 999);
    FAIL();
  } catch (const DeviceError& error) {
    EXPECT_NE(std::string(error.what()).find("1000B"), std::string::npos) << error.what();
  }
}

TEST(Plan, HugeShapesDoNotOverflow) {
  const auto huge = [](Tiling tiling) {
    const Index bytes = capped_product(tiling.rows, Index{1} << 36);
    return Footprint{bytes, bytes, bytes};
  };
  const Plan plan = make_plan({{0, Index{1} << 40}, 1, {}, {.count = 1}, Index{7} << 37}, huge);
  EXPECT_EQ(plan.tiling.rows, 2);
  EXPECT_EQ(plan.chunk(plan.chunk_count - 1).end, Index{1} << 40);
}

TEST(Plan, CoversEveryRowOnceWithinTheBudget) {
  const RandomField random(7);
  Index draws = 0;
  const auto up_to = [&](Index most) {
    return static_cast<Index>(random.bits(draws++) % most) + 1;
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const Footprint unit{up_to(50), up_to(500), up_to(99)};
    const auto footprint = [unit](Tiling tiling) {
      return Footprint{unit.input * tiling.rows * tiling.depth, unit.output * tiling.rows,
                       unit.resident + tiling.rows};
    };
    const Index first = up_to(9);
    PlanRequest request{{first, first + up_to(300)}, up_to(20), {up_to(99), up_to(30)}};
    request.budget = minimum_budget(footprint) * up_to(up_to(400));
    if (trial % 3 == 1) request.chunking.rows = up_to(400);
    if (trial % 3 == 2) request.chunking.count = up_to(20);

    const Plan plan = make_plan(request, footprint);
    ASSERT_LE(plan.working_bytes(), request.budget) << trial;
    ASSERT_LE(plan.tiling.rows, request.chunking.rows.value_or(kHuge)) << trial;
    Index next = first;
    for (Index i = 0; i < plan.chunk_count; ++i) {
      const Range chunk = plan.chunk(i);
      ASSERT_TRUE(chunk.begin == next && !chunk.empty() && chunk.size() <= plan.tiling.rows)
          << trial;
      next = chunk.end;
    }
    ASSERT_EQ(next, request.rows.end) << trial;
  }
}

}  // namespace
}  // namespace gpuproc
