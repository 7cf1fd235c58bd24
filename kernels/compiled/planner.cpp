#include "kernels/compiled/planner.hpp"

#include <fmt/core.h>

#include "kernels/compiled/banks.hpp"
#include "kernels/compiled/cost.hpp"

namespace gpuproc::compiled {
namespace {

constexpr Index kShortest = 32;
constexpr Index kLongest = 256 * kKiB;
constexpr int kLongestMatrix = 251;
constexpr int kMostFolds = 3;
/// Longer rows gain nothing once a kernel has split the transform.
constexpr int kLongestSplitRow = 8192;

/// Keeps the `count` plans with the least cost(plan), in that order.
void keep_best(std::vector<Plan>& plans, Index count, double (*cost)(const Plan&)) {
  std::vector<std::pair<double, std::size_t>> order(plans.size());
  for (std::size_t i = 0; i < plans.size(); ++i) order[i] = {cost(plans[i]), i};
  const auto end = order.begin() + std::min(count, length_of(order));
  std::partial_sort(order.begin(), end, order.end());
  std::vector<Plan> best;
  for (auto entry = order.begin(); entry != end; ++entry) best.push_back(plans[entry->second]);
  plans = std::move(best);
}

/// Adds `plan` with each way to take the factor `left` of its rows in further passes.
void add_radices(Plan plan, int left, std::vector<Plan>& plans) {
  const int pass = plan.passes++;
  const bool matrix =
      !plan.chirp && left <= kLongestMatrix && fused::largest_prime_factor(left) == left;
  if (pass > 0 && (left <= kLongestButterfly || matrix)) {
    plan.radix[pass] = left;
    plans.push_back(plan);
  }
  // With a chirp there are lengths to spare, and a fourth pass never pays.
  if (plan.passes == (plan.chirp ? kMostPasses - 1 : kMostPasses)) return;
  for (int radix = 2; radix <= kLongestButterfly && radix < left; ++radix) {
    plan.radix[pass] = radix;
    if (left % radix == 0) add_radices(plan, left / radix, plans);
  }
}

void add_rows(Plan plan, int length, Index shared_bytes, std::vector<Plan>& plans) {
  for (plan.ways = 1; plan.ways <= kLongestButterfly; ++plan.ways) {
    plan.length = length / plan.ways;
    if (length % plan.ways != 0 || (plan.length + 1) * Index{8} > shared_bytes) continue;
    plan.split = false;
    if (plan.ways <= (plan.chirp ? 1 : kMostFolds)) add_radices(plan, plan.length, plans);
    plan.split = true;
    if (plan.ways > 1 && plan.length <= kLongestSplitRow) add_radices(plan, plan.length, plans);
  }
}

void add_blocks(Plan plan, Index shared_bytes, std::vector<Plan>& plans) {
  constexpr int kMostSpills = 32;
  constexpr int kMostThreads = 1024;  // On a multiprocessor; some GPUs hold no more.
  constexpr int kMostPoints = 13'000;
  for (plan.rows = 1; plan.rows == 1 || plan.rows * plan.length <= kMostPoints;
       plan.rows += 1 + plan.rows / 8) {
    // Allows for some padding, unless only one block fits anyway.
    const Index bytes = plan.rows * (plan.length + Index{1}) * 8;
    if (bytes > shared_bytes) return;
    const Index fitting = std::max<Index>(1, (shared_bytes + kKiB) / (bytes * 17 / 16 + kKiB));
    for (const int threads : {64, 128, 192, 256, 320, 384, 512, 640, 768, 1024}) {
      plan.threads = threads;
      const double needed = registers_needed(plan);
      for (plan.blocks = static_cast<int>(std::min<Index>(fitting, kMostThreads / threads));
           plan.blocks > 0; --plan.blocks) {
        if (registers_available(plan) + kMostSpills >= needed) plans.push_back(plan);
        if (registers_available(plan) >= needed) break;
      }
    }
  }
}

}  // namespace

std::vector<Plan> candidates(const Request& request) {
  if (request.bins < kShortest || request.bins > kLongest) return {};
  Plan plan{.bins = static_cast<int>(request.bins), .samples = static_cast<int>(request.samples)};
  std::vector<Plan> transforms;
  add_rows(plan, plan.bins, request.shared_bytes, transforms);
  plan.chirp = true;
  const int least = plan.bins + plan.samples - 1;
  for (int length = least; length <= least + least / 7 + 8; ++length) {
    int rough = length;
    for (const int prime : {2, 3, 5, 7}) {
      while (rough % prime == 0) rough /= prime;
    }
    if (rough == 1) add_rows(plan, length, request.shared_bytes, transforms);
  }
  keep_best(transforms, 400, rough_cost);
  std::vector<Plan> plans;
  for (const Plan& transform : transforms) add_blocks(transform, request.shared_bytes, plans);
  keep_best(plans, 4000, cost);
  return plans;
}

std::optional<Plan> choose_plan(const Request& request) {
  // A job asks again for each tiling that it considers, and a batch for each file.
  thread_local std::optional<Request> asked;
  thread_local std::optional<Plan> chosen;
  if (asked == request) return chosen;
  constexpr Index kLaidOut = 12;
  std::vector<Plan> plans = candidates(request);
  plans.resize(std::min(kLaidOut, length_of(plans)));
  for (Plan& plan : plans) lay_out(plan, request.shared_bytes);
  keep_best(plans, 1, cost);
  asked = request;
  chosen = plans.empty() ? std::nullopt : std::optional(plans.front());
  return chosen;
}

std::string describe(const Plan& plan) {
  std::string text = plan.chirp ? "chirp, " : "";
  if (plan.ways > 1) text += fmt::format("{} in {}, ", plan.split ? "split" : "folded", plan.ways);
  for (int pass = 0; pass < plan.passes; ++pass) {
    text += fmt::format("{}{}", pass == 0 ? "rows of " : " x ", plan.radix[pass]);
  }
  return text;
}

}  // namespace gpuproc::compiled
