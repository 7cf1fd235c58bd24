#include "selftest/pulsed/doppler/cases.hpp"

#include <fmt/core.h>

namespace gpuproc::doppler {
namespace {

constexpr double kTolerance = 1e-5;
constexpr double kToleranceBesideLine = 1e-2;

}  // namespace

Checks checks_of(const char* command, double (*error)(const Case&, Device&),
                 std::vector<Case> cases, const std::vector<Case>& awkward) {
  // Each new length takes a GPU a second to compile.
  constexpr Index kShortestCompiled = 64;
  constexpr Index kLongestCompiled = 250;
  for (Case sizes : awkward) {
    cases.push_back(sizes);
    sizes.compiled = true;
    if (sizes.nfft >= kShortestCompiled && sizes.nfft <= kLongestCompiled) cases.push_back(sizes);
  }
  Checks checks;
  for (const Case& sizes : cases) {
    checks.push_back(
        {fmt::format("{} {}x{}x{}, decimate {}, nfft {}{}{}{}", command, sizes.pulses, sizes.gates,
                     sizes.length, sizes.decimation, sizes.nfft, sizes.compiled ? ", compiled" : "",
                     sizes.blanked > 0 ? ", blanked" : "",
                     sizes.with_line ? ", beside a line" : ""),
         sizes.with_line ? kToleranceBesideLine : kTolerance,
         [sizes, error](Device& device) { return error(sizes, device); }});
  }
  return checks;
}

}  // namespace gpuproc::doppler
