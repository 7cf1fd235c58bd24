#include "ops/pulsed/detection/scales.hpp"

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/cleaning/host_pulses.hpp"
#include "ops/pulsed/resolution.hpp"
#include "ops/statistics.hpp"

namespace gpuproc {

CodeScales scales_of_codes(const PulseTrain& train, const std::vector<float>& window) {
  constexpr int kTried = 8;
  double strongest = 0;
  CodeScales scales{.even_length = static_cast<double>(train.code_length)};
  int tried = 0;
  for_first_codes(train, [&](View<const Complex64> sent) {
    std::vector<Complex64> code(sent.begin(), sent.end());
    for (std::size_t j = 0; j < std::min(code.size(), window.size()); ++j)
      code[j] = code[j] * window[j];
    if (const double energy = energy_of(code.data(), length_of(code)); energy > 2 * strongest) {
      strongest = energy;
      double squares = 0;
      for (const Complex64 sample : code) squares += std::pow(power(widened(sample)) / energy, 2);
      scales = {resolution_of(code.data(), length_of(code)), 1 / squares};
    }
    return ++tried < kTried;
  });
  return scales;
}

double usual_gate_spacing(const Gates& gates) {
  std::vector<Index> delays = gates.delays;
  std::ranges::sort(delays);
  std::vector<float> spacings;
  for (std::size_t i = 1; i < delays.size(); ++i) {
    if (delays[i] > delays[i - 1])
      spacings.push_back(static_cast<float>(delays[i] - delays[i - 1]));
  }
  return spacings.empty() ? 1 : median_of(spacings);
}

}  // namespace gpuproc
