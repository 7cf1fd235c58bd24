#include "kernels/cleaning/clutter_schur.hpp"

#include <gtest/gtest.h>

#include <span>

#include "core/random.hpp"
#include "core/thread_pool.hpp"

namespace gpuproc {
namespace {

/// One period's equations, for an echo that is exactly the copies of `sent` with these
/// `amplitudes`.
class SchurSystem {
 public:
  SchurSystem(std::span<const Complex128> sent, std::span<const Range> runs,
              std::span<const Complex128> amplitudes)
      : size_(length_of(amplitudes)),
        sums_(kFittedSignals * size_),
        edges_(EdgeLists::kSlots * size_) {
    int slot = 0;
    for (const Range run : runs) {
      for (Index t = run.begin; t < run.end; ++t) {
        Complex128 echo{};
        for (Index i = 0; i < size_; ++i) echo = plus_product(echo, amplitudes[i], sent[t - i]);
        for (Index i = 0; i < size_; ++i) {
          Complex128& right = sums_[kReceived * size_ + i];
          Complex128& first = sums_[kNearest * size_ + i];
          right = plus_product(right, conj(sent[t - i]), echo);
          first = plus_product(first, conj(sent[t - i]), sent[t]);
        }
      }
      for (const Index time : {run.begin, run.end}) {
        for (Index i = 1; i < size_; ++i) edges_[slot * size_ + i] = sent[time - i];
        weights_[slot++] = time == run.begin ? 1 : -1;
      }
    }
  }

  /// Empty if the algorithm gives up.
  std::vector<Complex128> solve() {
    const Index rows = ClutterGenerators::rows_for(size_);
    std::vector<Complex128> columns(2 * rows * ClutterGenerators::kMostColumns, {NAN, NAN});
    std::vector<Complex128> amplitudes(size_);
    std::vector<double> least_pivots(size_);
    std::array<double, 2> roots{};
    ClutterGenerators::Terms terms{};
    const ClutterGenerators generators{
        {columns.data(), {2, 1, ClutterGenerators::kMostColumns, rows}},
        {roots.data(), {2, 1}},
        {&terms, {1}},
        {least_pivots.data(), {1, size_}}};
    ThreadPool pool(2);
    run_on_cpu(
        BeginGeneratorKernel{generators,
                             {sums_.data(), {1, kFittedSignals, size_}},
                             {{edges_.data(), {1, EdgeLists::kSlots, size_}}, {&weights_, {1}}}},
        pool);
    const Index panels = divide_up(size_, ClutterGenerators::kPanelRows);
    for (Index panel = 0; panel < panels; ++panel) {
      run_on_cpu(RotatePanelKernel{generators, panel, {amplitudes.data(), {1, size_}}}, pool);
    }
    return roots[panels % 2] > 0 ? amplitudes : std::vector<Complex128>();
  }

 private:
  Index size_;
  std::vector<Complex128> sums_;
  std::vector<Complex128> edges_;
  EdgeLists::Weights weights_{};
};

std::vector<Complex128> complex_noise(Index count, Index seed) {
  const RandomField random(seed);
  std::vector<Complex128> values(count);
  for (Index i = 0; i < count; ++i) values[i] = widened(random.noise(i));
  return values;
}

// A job's result would not show a fault that makes it give up, since elimination then takes over.
TEST(ClutterSchur, FindsTheAmplitudesAtAnySizeAndNumberOfRuns) {
  const std::vector<Complex128> sent = complex_noise(3000, 1);
  const std::array<Range, 4> runs{{{500, 1400}, {1403, 1900}, {2400, 2401}, {2500, 3000}}};
  for (const Index size : {1, 31, 32, 33, 159, 160, 192, 351, 450}) {
    const std::vector<Complex128> truth = complex_noise(size, 2);
    for (std::size_t count = 1; count <= runs.size(); ++count) {
      const auto found = SchurSystem(sent, std::span(runs).first(count), truth).solve();
      ASSERT_EQ(length_of(found), size) << count << " runs";
      for (Index i = 0; i < size; ++i) ASSERT_LT(power(found[i] - truth[i]), 1e-18) << size;
    }
  }
}

TEST(ClutterSchur, GivesUpWhereDelaysDependOnEachOther) {
  std::vector<Complex128> sent = complex_noise(1000, 1);
  for (Index t = 70; t < length_of(sent); ++t) sent[t] = sent[t - 70];
  const std::array<Range, 1> run{{{100, 1000}}};
  EXPECT_FALSE(SchurSystem(sent, run, complex_noise(70, 2)).solve().empty());
  EXPECT_TRUE(SchurSystem(sent, run, complex_noise(71, 2)).solve().empty());
}

}  // namespace
}  // namespace gpuproc
