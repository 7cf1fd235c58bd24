#include "selftest/pulsed/doppler/cases.hpp"

#include <fmt/core.h>

#include "kernels/fused/fused.hpp"

namespace gpuproc::doppler {
namespace {

constexpr double kTolerance = 1e-5;
constexpr double kToleranceBesideLine = 1e-2;

std::vector<Index> fused_lengths() {
  constexpr Index kAmpleSharedMemory = 256 * kKiB;
  std::vector<Index> lengths;
  for (Index nfft = 1; nfft * Index{sizeof(Complex64)} <= kAmpleSharedMemory; ++nfft) {
    if (fused_length(nfft, kAmpleSharedMemory)) lengths.push_back(nfft);
  }
  return lengths;
}

}  // namespace

Checks checks_of(const char* command, double (*error)(const Case&, Device&),
                 std::vector<Case> cases, std::vector<Case> awkward,
                 const std::function<Case(Index)>& of_length) {
  cases.insert(cases.begin(), awkward.begin(), awkward.end());
  for (Case& sizes : awkward) {
    sizes.no_fused = true;
    if (fused_length(sizes.nfft, kMiB)) cases.push_back(sizes);
  }
  for (const Index nfft : fused_lengths()) cases.push_back(of_length(nfft));
  Checks checks;
  for (const Case& sizes : cases) {
    checks.push_back(
        {fmt::format("{} {}x{}x{}, decimate {}, nfft {}{}{}{}", command, sizes.pulses, sizes.gates,
                     sizes.length, sizes.decimation, sizes.nfft,
                     sizes.no_fused ? ", not fused" : "", sizes.blanked > 0 ? ", blanked" : "",
                     sizes.with_line ? ", beside a line" : ""),
         sizes.with_line ? kToleranceBesideLine : kTolerance,
         [sizes, error](Device& device) { return error(sizes, device); }});
  }
  return checks;
}

}  // namespace gpuproc::doppler
