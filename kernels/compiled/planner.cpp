#include "kernels/compiled/planner.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "kernels/compiled/banks.hpp"
#include "kernels/compiled/cost.hpp"
#include "kernels/compiled/plan_text.hpp"

namespace gpuproc::compiled {
namespace {

constexpr CostModel kModel;
constexpr const char* kTunedPlans[] = {
#include "kernels/compiled/tuned_plans.inc"
};

constexpr Index kShortest = 32;
constexpr Index kLongest = 256 * kKiB;
/// Longer ones with several factors are better done in two passes.
constexpr int kLongestButterfly = 50;
constexpr int kLongestMatrix = 251;
constexpr int kMostFolds = 3;
constexpr int kMostWays = 32;
/// Longer rows gain nothing once a kernel has split the transform.
constexpr int kLongestSplitRow = 8192;
constexpr int kLongestInThreePasses = 20'000;

/// Keeps the `count` plans with the least cost(plan), in that order.
void keep_best(std::vector<Plan>& plans, Index count,
               double (CostModel::*cost)(const Plan&) const) {
  std::vector<std::pair<double, std::size_t>> order(plans.size());
  for (std::size_t i = 0; i < plans.size(); ++i) order[i] = {(kModel.*cost)(plans[i]), i};
  const auto end = order.begin() + std::min(count, length_of(order));
  std::partial_sort(order.begin(), end, order.end());
  std::vector<Plan> best;
  for (auto entry = order.begin(); entry != end; ++entry) best.push_back(plans[entry->second]);
  plans = std::move(best);
}

bool is_prime(int length) { return fused::largest_prime_factor(length) == length; }

bool is_butterfly(int length) {
  return length <= kLongestButterfly || (length <= kLargestPrime && is_prime(length));
}

bool can_split_in(int ways) { return ways <= kMostWays || is_prime(ways); }

/// Whether `length` is a prime that one pass can take, as a butterfly or by a matrix.
bool is_direct_prime(int length) { return length <= kLongestMatrix && is_prime(length); }

/// Adds `plan` with each way to take the factor `left` of its rows in further passes.
void add_radices(Plan plan, int left, std::vector<Plan>& plans) {
  const int pass = plan.passes++;
  if (pass > 0 && (is_butterfly(left) || is_direct_prime(left))) {
    plan.radix[pass] = left;
    plans.push_back(plan);
  }
  // A chirp has lengths to spare, so a fourth pass serves only where three compile too slowly.
  const bool three_suffice = plan.chirp && plan.length <= kLongestInThreePasses;
  if (plan.passes == (three_suffice ? kMostPasses - 1 : kMostPasses)) return;
  for (int radix = 2; radix <= kLargestPrime && radix < left; ++radix) {
    plan.radix[pass] = radix;
    if (left % radix == 0 && is_butterfly(radix)) add_radices(plan, left / radix, plans);
  }
}

void add_rows(Plan plan, int length, Index shared_bytes, std::vector<Plan>& plans) {
  for (plan.ways = 1; plan.ways <= kLargestPrime; ++plan.ways) {
    if (!can_split_in(plan.ways)) continue;
    plan.length = length / plan.ways;
    if (length % plan.ways != 0 || (plan.length + 2) * Index{8} > shared_bytes) continue;
    plan.split = false;
    if (plan.ways <= (plan.chirp ? 1 : kMostFolds)) add_radices(plan, plan.length, plans);
    plan.split = true;
    if (plan.ways > 1 && plan.length <= kLongestSplitRow) add_radices(plan, plan.length, plans);
  }
}

/// The lengths with small factors that a convolution of `least` values might take.
std::vector<int> smooth_lengths(int least) {
  std::vector<int> lengths;
  for (int length = least; length <= least + least / 7 + 8; ++length) {
    int rough = length;
    for (const int prime : {2, 3, 5, 7}) {
      while (rough % prime == 0) rough /= prime;
    }
    if (rough == 1) lengths.push_back(length);
  }
  return lengths;
}

void add_chirps(Plan plan, Index shared_bytes, std::vector<Plan>& plans) {
  plan.chirp = true;
  for (const int length : smooth_lengths(plan.bins + plan.samples - 1)) {
    add_rows(plan, length, shared_bytes, plans);
  }
  plan.split = true;
  for (plan.ways = 2; plan.ways <= kLargestPrime; ++plan.ways) {
    if (plan.bins % plan.ways != 0 || !can_split_in(plan.ways)) continue;
    for (const int length : smooth_lengths(2 * plan.bins / plan.ways - 1)) {
      plan.length = length;
      if (length * Index{8} < shared_bytes) add_radices(plan, length, plans);
    }
  }
}

/// Compiling a DFT takes time with its points, or for a large prime with its instructions.
int points_to_compile(int radix) { return std::max(radix, butterfly_instructions(radix) / 40); }

/// The most points take about 1.5 s.
bool compiles_quickly(const Plan& plan) {
  constexpr int kMostPoints = 170;
  constexpr int kMostUnrolledSums = 64;
  const int summing = plan.summing_pass();
  if (plan.unrolled &&
      plan.layers * plan.rounds(summing) * plan.sums_per_task() > kMostUnrolledSums)
    return false;
  int points =
      plan.unrolled ? (plan.rounds(summing) - 1) * points_to_compile(plan.radix[summing]) : 0;
  for (int pass = 0; pass < plan.passes; ++pass) {
    if (pass < plan.last() || !plan.has_matrix())
      points += plan.directions() * points_to_compile(plan.radix[pass]);
  }
  const int columns = plan.split ? (plan.joins() ? 2 : 1) * points_to_compile(plan.ways) : 0;
  const int folds = (plan.codes_per_pulse() - 1) * plan.radix[0] / 2;
  return points * plan.layers + folds + columns <= kMostPoints;
}

/// Loading ahead pays where no other block fills the wait, as far as registers allow.
void choose_habits(Plan& plan) {
  plan.unrolled = plan.rounds(plan.summing_pass()) > 1 && !plan.has_matrix();
  plan.unrolled = plan.unrolled && compiles_quickly(plan);
  plan.ahead = plan.blocks > 1 ? 0 : plan.codes_per_pulse() > 1 ? 1 : plan.columns();
  while (plan.ahead > 0 && kModel.registers_needed(plan) > registers_available(plan)) --plan.ahead;
  plan.early_eighths = plan.blocks == 1 && !plan.chirp && plan.codes_per_pulse() == 1 ? 4 : 0;
  plan.paired_code = plan.codes_per_pulse() > 1;  // Only there does it pay more often than not.
}

/// Adds `plan` with the most blocks whose registers suffice, and with more if they nearly do.
void add_blocks(const Plan& plan, Index shared_bytes, std::vector<Plan>& plans) {
  constexpr int kMostSpills = 24;
  constexpr int kMostThreads = 1024;  // On a multiprocessor; some GPUs hold no more,
  constexpr int kMostBlocks = 16;     // nor more blocks.
  Plan unpadded = plan;
  unpadded.row_stride = plan.length;
  const Index bytes = unpadded.shared_bytes();
  if (bytes > shared_bytes) return;
  // Allows for some padding, unless only one block fits anyway.
  const Index fitting = std::max<Index>(1, (shared_bytes + kKiB) / (bytes * 33 / 32 + kKiB));
  const double needed = kModel.registers_needed(plan);
  Plan made = plan;
  made.blocks =
      static_cast<int>(std::min<Index>({fitting, kMostThreads / plan.threads, kMostBlocks}));
  for (; made.blocks > 0; --made.blocks) {
    if (registers_available(made) + kMostSpills < needed) continue;
    choose_habits(plans.emplace_back(made));
    if (registers_available(made) >= needed) break;
  }
}

/// The numbers of rows with which some pass just fills some rounds.
std::set<int> fitting_rows(const Plan& plan) {
  std::set<int> counts{1};
  for (int pass = 0; pass < plan.passes; ++pass) {
    const int tasks = plan.pencils(pass) * (pass == plan.last() ? plan.matrix_shares() : 1);
    for (int rounds = 1; rounds <= 3; ++rounds)
      counts.insert(std::max(1, rounds * plan.threads / tasks));
  }
  return counts;
}

void add_shapes(Plan plan, Index shared_bytes, std::vector<Plan>& plans) {
  constexpr int kMostLayers = 4;
  constexpr int kMostPoints = 14'000;
  const int layers = plan.codes_per_pulse() > 1 ? 1 : kMostLayers;
  for (const int threads : {32, 64, 96, 128, 160, 192, 256, 320, 384, 512, 640, 768, 1024}) {
    plan.threads = threads;
    for (const int rows : fitting_rows(plan)) {
      plan.rows = rows;
      for (plan.layers = 1; plan.layers <= layers; ++plan.layers) {
        if (rows > 1 && plan.layers * rows * plan.length > kMostPoints) break;
        add_blocks(plan, shared_bytes, plans);
      }
    }
  }
}

/// The fastest that was timed at this length, of those for which this GPU has room.
std::optional<Plan> tuned_plan(const Request& request) {
  for (const char* text : kTunedPlans) {
    if (std::strtol(text, nullptr, 10) != request.bins) continue;
    Plan plan = parse_plan(text);
    plan.samples = static_cast<int>(request.samples);
    plan.weighted = request.weighted;
    lay_out(plan, request.shared_bytes);
    if (fits(plan, request.shared_bytes)) return plan;
  }
  return std::nullopt;
}

/// Beside other blocks, loading ahead was found to pay only for joined rows of 16 x 16 x 16, which
/// the slowest lengths have. The model cannot tell those apart, so this follows its choice.
Plan loading_joined_rows_ahead(Plan plan) {
  constexpr int kRows[kMostPasses] = {16, 16, 16};
  constexpr int kRegisters = 128;
  if (plan.joins() && std::ranges::equal(plan.radix, kRows) &&
      registers_available(plan) >= kRegisters)
    plan.ahead = plan.columns();
  return plan;
}

std::optional<Plan> modelled_plan(const Request& request) {
  constexpr Index kLaidOut = 12;
  std::vector<Plan> plans = candidates(request);
  plans.resize(std::min(kLaidOut, length_of(plans)));
  for (Plan& plan : plans) lay_out(plan, request.shared_bytes);
  keep_best(plans, 1, &CostModel::cost);
  return plans.empty() ? std::nullopt : std::optional(loading_joined_rows_ahead(plans.front()));
}

}  // namespace

std::vector<Plan> candidates(const Request& request) {
  constexpr int kMostTransforms = 120;
  if (request.bins < kShortest || request.bins > kLongest) return {};
  Plan plan{.bins = static_cast<int>(request.bins),
            .samples = static_cast<int>(request.samples),
            .weighted = request.weighted};
  std::vector<Plan> transforms;
  add_rows(plan, plan.bins, request.shared_bytes, transforms);
  add_chirps(plan, request.shared_bytes, transforms);
  const auto is_too_slow = [](const Plan& made) { return !compiles_quickly(made); };
  std::erase_if(transforms, is_too_slow);
  keep_best(transforms, length_of(transforms), &CostModel::rough_cost);
  std::vector<Plan> plans;
  int shaped = 0;
  for (const Plan& transform : transforms) {
    const std::size_t before = plans.size();
    add_shapes(transform, request.shared_bytes, plans);
    // Many have no shape: their sums would not fit in the registers.
    if (plans.size() > before && ++shaped == kMostTransforms) break;
  }
  std::erase_if(plans, is_too_slow);
  keep_best(plans, 2000, &CostModel::cost);
  return plans;
}

std::optional<Plan> choose_plan(const Request& request) {
  // Planning takes milliseconds, and is asked for again for each tiling, file and call from Python.
  constexpr std::size_t kMostRemembered = 256;
  static std::mutex mutex;
  static std::map<Request, std::optional<Plan>> remembered;
  {
    const std::scoped_lock lock(mutex);
    if (const auto known = remembered.find(request); known != remembered.end())
      return known->second;
  }
  std::optional<Plan> chosen = tuned_plan(request);
  if (!chosen) chosen = modelled_plan(request);
  if (chosen) chosen->yield = request.yield;
  if (chosen && request.yield != Yield::sums && (chosen->chirp || chosen->has_matrix()))
    chosen.reset();
  const std::scoped_lock lock(mutex);
  if (remembered.size() == kMostRemembered) remembered.clear();
  return remembered[request] = chosen;
}

}  // namespace gpuproc::compiled
