#include "pipeline/pipeline.hpp"

#include <atomic>

#include "core/packing.hpp"
#include "selftest/strict_sink.hpp"
#include "tests/support/devices.hpp"

namespace gpuproc {
namespace {

/// Row r is the sum over kTerms steps of (r + 1) * (term + 1). Each step goes through the input
/// slot, resident memory and the output slot, so any reordering changes the result.
class RunningSums final : public Computation {
 public:
  static constexpr Index kRows = 50;
  static constexpr Index kTerms = 4;

  explicit RunningSums(Index unreadable_row = kHuge) : unreadable_row_(unreadable_row) {}

  [[nodiscard]] Layout layout() const override {
    return {kRows, {{"row", kRows}}, {{"sums", ElementType::int64, {"row"}}}};
  }
  [[nodiscard]] Index depth() const override { return kTerms; }
  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    return {8 * tiling.rows, 8 * tiling.rows, 8 * tiling.rows};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& /*device*/) const override {
    return [this](Range rows, Index term, std::byte* input) {
      if (rows.end > unreadable_row_) throw InputError("unreadable");
      const Field<Index> values;
      for (Index i = 0; i < rows.size(); ++i)
        values.in(input)[i] = (rows.begin + i + 1) * (term + 1);
      Step step{.input_bytes = 8 * rows.size(), .steps_in_chunk = kTerms};
      step.compute = [=](const StepMemory& memory, Stream& stream) {
        if (term == 0) stream.fill(memory.output, std::byte{0}, 8 * rows.size());
        stream.copy(memory.resident, memory.input, 8 * rows.size());
        stream.run({[=](ThreadPool& pool) {
          pool.for_each(rows.size(), [&](Index i) {
            values.in(memory.output)[i] += values.in(memory.resident)[i];
          });
        }});
      };
      if (term == kTerms - 1) step.results = {{Block{0, rows, {0, 1}}}};
      return step;
    };
  }

 private:
  Index unreadable_row_;
};

class FullDisk final : public Sink {
 public:
  void write(const Block& block, const std::byte* /*data*/) override {
    if (block.entries.begin > 10) throw OutputError("full");
  }
};

class Pipeline : public testing::Test {
 protected:
  static RunReport expect_right_sums(Workspace& workspace, const RunOptions& options) {
    const RunningSums computation;
    StrictSink sink(computation.layout());
    const RunReport report = run_computation(computation, workspace, sink, options);
    sink.close();
    for (Index row = 0; row < RunningSums::kRows; ++row) {
      EXPECT_EQ(sink.values<Index>("sums")[row], 10 * (row + 1));
    }
    return report;
  }

  ThreadPool pool_{3};
  const RunOptions small_chunks_{.chunking = {.rows = 3}};
};

TEST_F(Pipeline, IsRightInAnyOrderThatTheDeviceMayChoose) {
  for (Index seed = 0; seed < 100; ++seed) {
    const auto device = make_deferred_device(pool_, {.seed = seed});
    Workspace workspace(*device);
    expect_right_sums(workspace, {.max_memory = 24 + 8 * seed});
  }
}

TEST_F(Pipeline, RunsSideBySideOnOneDevice) {
  const OpenedDevice cpu = open_device({Backend::cpu}, pool_);
  ThreadPool(4).for_each(8, [&](Index /*run*/) {
    Workspace workspace(*cpu.device);
    expect_right_sums(workspace, small_chunks_);
  });
}

TEST_F(Pipeline, PlansForTheMemoryThatIsFree) {
  const auto device = make_deferred_device(pool_, {.capacity = 500});
  Workspace workspace(*device);
  EXPECT_LE(expect_right_sums(workspace, {.max_memory = kGiB}).plan.working_bytes(), 500);
}

TEST_F(Pipeline, PlansAgainWhenAnAllocationFails) {
  for (const Index capacity : {24, 25, 100, 700}) {
    const auto device = make_deferred_device(pool_, {.capacity = capacity, .advertised = kGiB});
    Workspace workspace(*device);
    EXPECT_LE(expect_right_sums(workspace, {}).plan.working_bytes(), capacity);
  }
  const auto device = make_deferred_device(pool_, {.capacity = 23, .advertised = kGiB});
  Workspace workspace(*device);
  EXPECT_THROW(expect_right_sums(workspace, {}), DeviceError);
}

TEST_F(Pipeline, AFailureOfAnyCallStopsTheRunAndSparesTheNext) {
  for (Index call = 0; call < 60; ++call) {
    const auto device = make_deferred_device(pool_, {.seed = call, .failing_call = call});
    Workspace workspace(*device);
    EXPECT_THROW(expect_right_sums(workspace, small_chunks_), DeviceError);
    expect_right_sums(workspace, small_chunks_);
  }
}

TEST_F(Pipeline, PassesOnTheErrorsOfReadingAndWriting) {
  const auto device = make_deferred_device(pool_, {});
  Workspace workspace(*device);
  StrictSink sink(RunningSums().layout());
  EXPECT_THROW(run_computation(RunningSums(20), workspace, sink, small_chunks_), InputError);
  FullDisk disk;
  EXPECT_THROW(run_computation(RunningSums(), workspace, disk, small_chunks_), OutputError);
}

TEST_F(Pipeline, ReadsAheadWhileAChunkIsWritten) {
  /// Holds the first write back until a later chunk has reached the device.
  struct WaitingSink final : Sink {
    void write(const Block& /*block*/, const std::byte* /*data*/) override { ahead.wait(false); }
    std::atomic<bool> ahead{false};
  } sink;
  const OpenedDevice cpu = open_device({Backend::cpu}, pool_);
  Workspace workspace(*cpu.device);
  RunOptions options{.chunking = {.count = 5}};
  options.progress = [&](double fraction) {
    if (fraction > 0.5 && !sink.ahead.exchange(true)) sink.ahead.notify_all();
  };
  EXPECT_EQ(run_computation(RunningSums(), workspace, sink, options).plan.output_slots, 3);
  EXPECT_TRUE(sink.ahead);
}

TEST(Threads, NestedLoopsVisitEverythingAndPassOnErrors) {
  ThreadPool pool(4);
  std::vector<int> visits(900);
  pool.for_each(30, [&](Index i) { pool.for_each(30, [&](Index j) { ++visits[30 * i + j]; }); });
  EXPECT_EQ(visits, std::vector<int>(900, 1));
  const auto fail_once = [](Index i) {
    if (i == 57) throw InputError("bad");
  };
  EXPECT_THROW(pool.for_each(100, fail_once), InputError);
}

}  // namespace
}  // namespace gpuproc
