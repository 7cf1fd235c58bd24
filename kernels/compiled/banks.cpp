#include "kernels/compiled/banks.hpp"

#include <array>

namespace gpuproc::compiled {
namespace {

/// Half a warp reads complex values at once, from as many banks.
constexpr int kBanks = 16;

/// Entry p is the unused cells after each part of a row that pass p transforms.
using Padding = std::array<int, kMostPasses>;

void set_strides(Plan& plan, const Padding& padding) {
  int stride = 1;
  for (int pass = plan.last(); pass >= 0; --pass) {
    plan.stride[pass] = stride;
    stride = stride * plan.radix[pass] + padding[pass];
  }
  plan.row_stride = stride;
}

/// Gives each pass its better order, and returns their turns.
double choose_orders(Plan& plan) {
  double total = bank_turns(plan, 0);
  for (int pass = 1; pass < plan.passes; ++pass) {
    plan.by_frequency[pass] = false;
    const double by_cell = bank_turns(plan, pass);
    plan.by_frequency[pass] = true;
    // Neighbouring threads then also add to neighbouring sums.
    const double by_frequency = bank_turns(plan, pass) - (pass == plan.summing_pass() ? 0.1 : 0);
    plan.by_frequency[pass] = by_frequency < by_cell;
    total += (pass == plan.last() ? 1 : 2) * std::min(by_cell, by_frequency);
  }
  return total;
}

}  // namespace

double bank_turns(const Plan& plan, int pass) {
  // The pattern repeats, so a sample of the half-warps will do.
  constexpr int kSampled = 11;
  const int pencils = plan.rows * plan.pencils(pass);
  const int halves = parts(pencils, kBanks);
  const int sampled = std::min(halves, kSampled);
  const PencilOrder order = plan.order(pass);
  int turns = 0;
  for (int i = 0; i < sampled; ++i) {
    const int first = (halves > kSampled ? i * 101 % halves : i) * kBanks;
    std::array<int, kBanks> users{};
    for (int number = first; number < std::min(pencils, first + kBanks); ++number) {
      ++users[order[number].cell % kBanks];
    }
    turns += *std::max_element(users.begin(), users.end());
  }
  return static_cast<double>(turns) / sampled;
}

bool fits(const Plan& plan, Index shared_bytes) {
  return round_up(plan.shared_bytes(), 128) <= (shared_bytes + kKiB) / plan.blocks - kKiB;
}

void lay_out(Plan& plan, Index shared_bytes) {
  Padding best{};
  double least = std::numeric_limits<double>::infinity();
  const auto attempt = [&](const Padding& padding) {
    set_strides(plan, padding);
    if (!fits(plan, shared_bytes)) return;
    const double turns = choose_orders(plan) + 0.1 * plan.row_stride / plan.length;
    if (turns >= least) return;
    least = turns;
    best = padding;
  };
  // One padding at a time, from the inside out, with and without a gap after the last pencils.
  for (const int gap : {0, 1}) {
    Padding padding{};
    padding[plan.last()] = gap;
    for (int pass = plan.last() - 1; pass >= 0; --pass) {
      for (padding[pass] = 0; padding[pass] < (pass == 0 && plan.rows == 1 ? 1 : kBanks);
           ++padding[pass]) {
        attempt(padding);
      }
      padding[pass] = best[plan.last()] == gap ? best[pass] : 0;
    }
  }
  set_strides(plan, best);
  choose_orders(plan);
}

}  // namespace gpuproc::compiled
