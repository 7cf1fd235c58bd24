#include "ops/pulsed/pulse_doppler/sweep_tables.hpp"

#include <numeric>

#include "ops/pulsed/detection/series.hpp"

namespace gpuproc {

using detect::real;
using detect::turned;

double noise_width_of(const std::vector<float>& window, Index length, Index nfft) {
  if (window.empty()) return real(nfft) / real(length);
  const double sum = std::accumulate(window.begin(), window.end(), 0.0);
  return real(nfft) * std::inner_product(window.begin(), window.end(), window.begin(), 0.0) /
         (sum * sum);
}

SweepTables::SweepTables(const PulseTrain& train, const PulseDopplerOptions& options)
    : window(options.range_weights(train.code_length)) {
  const Sweep& sweep = train.sweep.value();
  window.resize(train.code_length, 1);
  const double norm =
      std::sqrt(std::inner_product(window.begin(), window.end(), window.begin(), 0.0));
  for (float& weight : window) weight = static_cast<float>(weight / norm);
  for (const Index gate : train.gates.delays) {
    // The beats of a falling sweep have negative frequencies.
    const Index bin = sweep.rate > 0 ? gate : -gate;
    const double delay = sweep.delay_at(real(gate), train.sample_rate.value());
    bins.push_back((bin + sweep.nfft) % sweep.nfft);
    turns.push_back(narrowed(turned(real(bin) * real(train.code_length) / real(2 * sweep.nfft) -
                                    (train.carrier.value() - sweep.rate * delay / 2) * delay)));
  }
}

}  // namespace gpuproc
