#include <gtest/gtest.h>

#include <barrier>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>

#include "core/random.hpp"
#include "kernels/compiled/code_cache.hpp"
#include "kernels/compiled/cuda_compiler.hpp"
#include "kernels/compiled/device/stages.hpp"
#include "kernels/compiled/plan_text.hpp"
#include "kernels/compiled/planner.hpp"
#include "kernels/compiled/schedule.hpp"
#include "kernels/compiled/tables.hpp"
#include "selftest/check.hpp"

namespace gpuproc::compiled {

void add_share(RowPeak* row, float power, int bin, float sum, LanesOfRow /*lanes*/) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (row != nullptr) *row = {std::max(row->key, RowPeak::of(power, bin, 0).key), row->sum + sum};
}

namespace {

struct HostBlock {
  int thread;
  int number;
  int count;
  int slice;
  Complex64* cells;
  std::barrier<>* barrier;
  std::barrier<>* late_barrier;
  using Token = std::optional<std::barrier<>::arrival_token>;
  void sync() const { barrier->arrive_and_wait(); }
  [[nodiscard]] Token arrive() const { return late_barrier->arrive(); }
  void wait(Token& token) const { late_barrier->wait(std::move(*token)); }
};

template <const Plan& P>
void launch_on_host(Stage stage, Index blocks, const Job& job) {
  const auto count = static_cast<int>(blocks);
  for (int i = 0; i < blocks * (stage == Stage::rows ? job.slices : 1); ++i) {
    std::vector<Complex64> cells(P.shared_bytes() / sizeof(Complex64), Complex64{NAN, NAN});
    std::barrier barrier(P.threads);
    std::barrier late_barrier(P.threads);
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < (stage == Stage::rows ? P.threads : kColumnThreads); ++thread) {
      const HostBlock block{thread,       i % count, count,        i / count,
                            cells.data(), &barrier,  &late_barrier};
      if (stage == Stage::codes) run_stage<P, Stage::codes>(job, block);
      if (stage == Stage::split) run_stage<P, Stage::split>(job, block);
      if (stage == Stage::join) run_stage<P, Stage::join>(job, block);
      if (stage == Stage::rows)
        threads.emplace_back([&job, block] { run_stage<P, Stage::rows>(job, block); });
    }
  }
}

/// By default, tiles are smaller than the batch, and the blocks do not divide them.
struct Cuts {
  Index pulses = 3;
  Index period = 3;
  Index pulses_in_tile = 2;
  Index processors = 2;
};

double error_against_the_definition(const Plan& plan, decltype(Launcher::launch) launch,
                                    Cuts cuts = {}) {
  const std::vector<Index> offsets{4, 0, 9, 2, 7};
  const Index gates = length_of(offsets);
  const Index stride = plan.samples + 9;
  const std::vector<Complex64> samples = random_samples(cuts.pulses * stride, 1);
  const std::vector<Complex64> codes = random_samples(cuts.pulses * plan.samples, 2);
  std::vector<float> weights(cuts.pulses * gates);
  for (Index i = 0; i < length_of(weights); ++i) weights[i] = static_cast<float>(i % 4);
  const PulseBatch batch{samples.data(),
                         stride,
                         codes.data(),
                         offsets.data(),
                         cuts.pulses,
                         gates,
                         plan.samples,
                         1,
                         0,
                         plan.weighted ? weights.data() : nullptr,
                         gates};
  const Schedule schedule(plan, cuts.processors, cuts.pulses_in_tile, 3, false);
  const HostTables tables(plan);
  std::vector<Complex64> scratch(schedule.scratch_values(), Complex64{NAN, NAN});
  std::vector<double> sums(divide_up(cuts.pulses, cuts.period) * gates * plan.bins);
  std::vector<RowPeak> peaks(cuts.pulses * gates);
  const BinWindow window{0, plan.bins / 2, plan.bins * 2 / 3};
  const Results results{sums.data(), peaks.data(), window.start, window.count, cuts.period};
  schedule.run(batch, tables.in(tables.values().data()), scratch.data(), results,
               {.launch = std::move(launch)});

  RelativeError error;
  std::vector<RowPeak> exact_peaks(peaks.size());
  for (Index i = 0; i < length_of(sums); ++i) {
    const Index gate = i / plan.bins % gates;
    const Range own_pulses = piece({0, cuts.pulses}, cuts.period, i / plan.bins / gates);
    const auto k = static_cast<int>(i % plan.bins);
    const Exact root = std::polar(1.0, -2 * fused::kPi * k / plan.bins);
    double expected = 0;
    for (Index pulse = own_pulses.begin; pulse < own_pulses.end; ++pulse) {
      Exact bin = 0;
      for (Index j = plan.samples - 1; j >= 0; --j) {
        bin = bin * root + exact(samples[pulse * stride + offsets[gate] + j]) *
                               exact(codes[pulse * plan.samples + j]);
      }
      expected += batch.weight(pulse, gate) * std::norm(bin);
      const auto own = static_cast<float>(std::norm(bin));
      const float counted = window.place_of(k, plan.bins) < window.count ? own : 0;
      if (plan.yield == Yield::gate_peaks) {
        add_share(&exact_peaks[gate], counted, static_cast<int>(pulse) * plan.bins + k,
                  pulse == 0 ? own : 0, {});
      } else {
        add_share(&exact_peaks[pulse * gates + gate], counted, k, own, {});
      }
    }
    if (plan.yield == Yield::sums) error.add(sums[i], expected);
  }
  for (std::size_t i = 0; plan.yield != Yield::sums && i < peaks.size(); ++i) {
    EXPECT_EQ(peaks[i].bin(), exact_peaks[i].bin());
    error.add(peaks[i].power(), exact_peaks[i].power());
    error.add(peaks[i].sum / plan.bins, exact_peaks[i].sum / plan.bins);
  }
  return error.value();
}

/// Two rows for three threads, with gaps between the cells.
constexpr Plan completed(Plan plan) {
  plan.length = 1;
  for (; plan.passes < kMostPasses && plan.radix[plan.passes] > 0; ++plan.passes)
    plan.length *= plan.radix[plan.passes];
  plan.row_stride = 1;
  for (int pass = plan.last(); pass >= 0; --pass) {
    plan.stride[pass] = plan.row_stride;
    plan.row_stride = plan.row_stride * plan.radix[pass] + 1;
    plan.by_frequency[pass] = pass % 2 == 1;
  }
  plan.rows = 2;
  plan.threads = 3;
  return plan;
}

/// Points the cache at a fresh folder.
class CodeCache : public testing::Test {
 protected:
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs.
  void SetUp() override { setenv("XDG_CACHE_HOME", folder.c_str(), 1); }
  void TearDown() override {
    unsetenv("XDG_CACHE_HOME");
    std::filesystem::remove_all(folder);
  }
  // NOLINTEND(concurrency-mt-unsafe)

  std::filesystem::path folder = testing::TempDir() + "code-cache-" + std::to_string(getpid());
};

template <Plan P>
void expect_right() {
  static constexpr Plan kPlan = completed(P);
  EXPECT_LT(error_against_the_definition(kPlan, launch_on_host<kPlan>), 2e-6) << describe(kPlan);
#if GPUPROC_HAVE_CUDA
  EXPECT_NE(machine_code(kPlan, 90).find("rows_kernel"), std::string::npos) << describe(kPlan);
#endif
}

TEST_F(CodeCache, EveryKindIsRightOnTheHostAndCompiles) {
  expect_right<Plan{.bins = 168, .samples = 151, .weighted = true, .radix = {3, 2, 7, 4}}>();
  expect_right<Plan{.bins = 144,
                    .samples = 61,
                    .radix = {16, 9},
                    .layers = 2,
                    .ahead = 3,
                    .early_eighths = 5,
                    .unrolled = true,
                    .paired_code = true}>();
  expect_right<Plan{.bins = 162, .samples = 160, .ways = 3, .radix = {6, 9}, .ahead = 1}>();
  expect_right<Plan{
      .bins = 162, .samples = 160, .ways = 3, .radix = {6, 9}, .ahead = 1, .paired_code = true}>();
  expect_right<Plan{.bins = 402,
                    .samples = 402,
                    .weighted = true,
                    .ways = 3,
                    .split = true,
                    .radix = {2, 67},
                    .layers = 2}>();
  expect_right<Plan{
      .bins = 162, .samples = 100, .yield = Yield::pulse_peaks, .ways = 3, .radix = {6, 9}}>();
  expect_right<Plan{.bins = 162,
                    .samples = 162,
                    .yield = Yield::gate_peaks,
                    .ways = 3,
                    .radix = {6, 9},
                    .layers = 2}>();
  expect_right<Plan{.bins = 246, .samples = 200, .ways = 41, .split = true, .radix = {2, 3}}>();
  expect_right<Plan{.bins = 53, .samples = 53, .chirp = true, .radix = {5, 3, 7}, .layers = 2}>();
  expect_right<Plan{.bins = 53,
                    .samples = 53,
                    .chirp = true,
                    .radix = {5, 3, 7},
                    .layers = 2,
                    .paired_code = true}>();
  expect_right<Plan{.bins = 131,
                    .samples = 101,
                    .weighted = true,
                    .chirp = true,
                    .ways = 6,
                    .split = true,
                    .radix = {8, 5},
                    .layers = 2}>();
  expect_right<Plan{.bins = 6 * 19,
                    .samples = 101,
                    .weighted = true,
                    .chirp = true,
                    .ways = 6,
                    .split = true,
                    .radix = {8, 5},
                    .layers = 2}>();
  expect_right<Plan{.bins = 2 * 41,
                    .samples = 30,
                    .chirp = true,
                    .ways = 2,
                    .split = true,
                    .radix = {3, 3, 3, 3},
                    .ahead = 1}>();
}

void expect_sound(const Request& request) {
  const Plan plan = choose_plan(request).value_or(Plan{});
  SCOPED_TRACE(testing::Message() << request.bins << " in " << request.shared_bytes << ": "
                                  << describe(plan));
  ASSERT_GE(plan.passes, 2);
  EXPECT_EQ(plan.span(plan.last()), 1);
  if (plan.chirps_each_row()) {
    const Index bins = request.bins / plan.ways;
    EXPECT_EQ(bins * plan.ways, request.bins);
    EXPECT_GE(plan.length, bins + std::min(bins, request.samples) - 1);
  } else if (plan.chirp) {
    EXPECT_GE(plan.ways * plan.length, request.bins + request.samples - 1);
  } else {
    EXPECT_EQ(plan.ways * plan.length, request.bins);
  }
  EXPECT_LE(plan.blocks * (plan.shared_bytes() + kKiB), request.shared_bytes + kKiB);
  EXPECT_GE(plan.row_stride, plan.radix[0] * plan.stride[0]);
}

TEST(CompiledKernels, ALaunchTakesSeveralPeriodsOrSeveralSlicesOfOne) {
  static constexpr Plan kPlan =
      completed({.bins = 24, .samples = 21, .weighted = true, .ways = 2, .radix = {4, 3}});
  for (const Cuts cuts : {Cuts{14, 3, 10, 32}, Cuts{700, 300, 700, 32}}) {
    int most_slices = 0;
    const auto launch = [&most_slices](Stage stage, Index blocks, const Job& job) {
      most_slices = std::max(most_slices, job.slices);
      launch_on_host<kPlan>(stage, blocks, job);
    };
    EXPECT_LT(error_against_the_definition(kPlan, launch, cuts), 2e-6) << cuts.period;
    EXPECT_EQ(most_slices, 3);
  }
}

TEST(CompiledKernels, EveryLengthHasAPlanThatFits) {
  for (Index i = 0; i < 30; ++i) {
    const auto bins = static_cast<Index>(64 + RandomField(1).bits(i) % (65536 >> (i % 10)));
    expect_sound({bins, i % 4 == 0 ? bins / 3 : bins, std::array{64, 99, 227}[i % 3] * kKiB});
  }
  for (const Index bins : {64, 25000, 65536}) expect_sound({bins, bins, 99 * kKiB});
  // The cheapest transforms of this length all need more registers than there are.
  expect_sound({Index{420} * 59, Index{420} * 59, 227 * kKiB});
  EXPECT_FALSE(choose_plan({1000, 1000, 0}));
}

TEST(CompiledKernels, TunedPlansAreSoundAndGiveWayOnASmallerGpu) {
  Index count = 0;
  for (Index bins = 64; bins <= 25000; ++bins) {
    if (fused::largest_prime_factor(static_cast<int>(bins)) > 5) continue;
    expect_sound({bins, bins - count % 2, count % 20 == 0 ? 64 * kKiB : 227 * kKiB});
    ++count;
  }
}

TEST(CompiledKernels, PrimesThatFitInRegistersTakeNoChirp) {
  for (const Index bins : {43 * 43, 53 * 53, 55 * 59, 61 * 61, 16 * 47 * 61, 37 * 41 * 43}) {
    expect_sound({bins, bins, 227 * kKiB});
    EXPECT_FALSE(choose_plan({bins, bins, 227 * kKiB}).value_or(Plan{}).chirp) << bins;
  }
  EXPECT_FALSE(choose_plan({Index{55} * 61, Index{55} * 61, 227 * kKiB}).value_or(Plan{}).split);
}

TEST(CompiledKernels, ALongChirpWithASmallFactorNeedsNoJoin) {
  for (const Index bins : {2 * 11597, 16 * 47 * 67, 3 * 67 * 107, 24 * 2707, 19 * 3049}) {
    const Plan plan = choose_plan({bins, bins, 227 * kKiB}).value_or(Plan{});
    EXPECT_TRUE(plan.split && plan.chirps_each_row()) << bins << ": " << describe(plan);
  }
}

TEST(CompiledKernels, OnlyJoinedRowsThatGainFromItLoadAhead) {
  EXPECT_GT(choose_plan({65521, 65521, 227 * kKiB}).value_or(Plan{}).ahead, 0);
  EXPECT_EQ(choose_plan({35011, 35011, 227 * kKiB}).value_or(Plan{.ahead = 1}).ahead, 0);
}

TEST(CompiledKernels, AChirpThatFitsInABlockIsNotSplit) {
  for (const Index bins : {7919, 107 * 109, 13001}) {
    EXPECT_EQ(choose_plan({bins, bins, 227 * kKiB}).value_or(Plan{.ways = 0}).ways, 1) << bins;
  }
}

TEST_F(CodeCache, MakesCodeOnceAndAgainIfItIsDamagedOrCannotBeKept) {
  const std::string code("\n\0code\r\n", 8);
  int made = 0;
  const auto fetch = [&] { return cached_code("name", [&] { return ++made > 0 ? code : ""; }); };
  EXPECT_EQ(fetch() + fetch(), code + code);
  EXPECT_EQ(made, 1);
  const std::filesystem::path file = folder / "gpuproc/name";
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
  EXPECT_EQ(fetch() + fetch(), code + code);
  EXPECT_EQ(made, 2);
  std::filesystem::remove_all(folder);
  std::ofstream(folder) << "not a folder";
  EXPECT_EQ(fetch() + fetch(), code + code);
  EXPECT_EQ(made, 4);
}

#if GPUPROC_HAVE_CUDA
TEST_F(CodeCache, NvrtcCompilesEveryStageForTheOldestGpu) {
  const Plan plan = choose_plan({20011, 20011, 64 * kKiB}).value_or(Plan{});
  ASSERT_TRUE(plan.chirp && plan.split);
  EXPECT_NE(machine_code(plan, 75).find("join_kernel"), std::string::npos);
}
#endif

}  // namespace
}  // namespace gpuproc::compiled
