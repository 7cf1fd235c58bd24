#include "kernels/compiled/plan_text.hpp"

#include <fmt/ranges.h>

#include <sstream>

namespace gpuproc::compiled {

std::string describe(const Plan& plan) {
  std::string text = plan.joins() ? "chirp, " : "";
  if (plan.ways > 1) text += fmt::format("{} in {}, ", plan.split ? "split" : "folded", plan.ways);
  if (plan.chirps_each_row()) text += "chirp, ";
  for (int pass = 0; pass < plan.passes; ++pass) {
    text += fmt::format("{}{}", pass == 0 ? "rows of " : " x ", plan.radix[pass]);
  }
  return text;
}

std::string spell(const Plan& plan) {
  return fmt::format("{} {:d} {} {:d} {} {} {} {} {} {} {:d} {:d} {}", plan.bins, plan.chirp,
                     plan.ways, plan.split, plan.rows, plan.layers, plan.threads, plan.blocks,
                     plan.ahead, plan.early_eighths, plan.unrolled, plan.paired_code,
                     fmt::join(plan.radix, plan.radix + plan.passes, " "));
}

Plan parse_plan(const std::string& text) {
  std::istringstream numbers(text);
  Plan plan{.length = 1};
  numbers >> plan.bins >> plan.chirp >> plan.ways >> plan.split >> plan.rows >> plan.layers >>
      plan.threads >> plan.blocks >> plan.ahead >> plan.early_eighths >> plan.unrolled >>
      plan.paired_code;
  plan.samples = plan.bins;
  while (plan.passes < kMostPasses && numbers >> plan.radix[plan.passes]) {
    plan.length *= plan.radix[plan.passes++];
  }
  return plan;
}

}  // namespace gpuproc::compiled
