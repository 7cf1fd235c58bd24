#include "ops/pulsed/cleaning/gate_tally.hpp"

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"

namespace gpuproc {
namespace {

bool rejects_outliers(const PulseTrain& train) {
  return train.cleaning && train.cleaning->options.outliers;
}

}  // namespace

bool has_gate_weights(const PulseTrain& train) { return train.usable || rejects_outliers(train); }

Index GateTally::bytes_for(const PulseTrain& train, Index gates, Index pulses) {
  const Index powers = rejects_outliers(train) ? std::min(pulses, OutlierLimits::kMostPulses) : 0;
  return has_gate_weights(train) ? capped_product(gates, 48 + powers * Index{sizeof(float)}) : 0;
}

GateTally::GateTally(std::shared_ptr<const CleanPeriod> period, Range gates)
    : period_(std::move(period)),
      delays_(std::span(period_->train().gates.delays).subspan(gates.begin, gates.size())) {
  const PulseTrain& train = period_->train();
  if (rejects_outliers(train))
    outliers_.emplace(WindowPowers(*period_, delays_, train.code_length));
  if (gates.begin == 0 && train.cleaning && train.cleaning->options.noise_window) {
    levels_.emplace(*period_);
  }
  if (!has_gate_weights(train)) return;
  kept_.resize(gates.size());
  usable_energy_.resize(gates.size());
}

void GateTally::weigh(Index pulse, const Complex64* code, const Complex64* packed,
                      float* weights) const {
  const PulseTrain& train = period_->train();
  const Index length = train.code_length;
  const Index origin = train.echo_start(pulse);
  const auto [nearest, farthest] = std::ranges::minmax(delays_);
  const std::vector<Range> runs = usable_runs(train, shifted({nearest, farthest + length}, origin));
  std::optional<RunningPower> energies;  // Most gates are usable throughout, and do not need them.
  for (Index gate = 0; gate < length_of(delays_); ++gate) {
    const Range window = shifted({0, length}, origin + delays_[gate]);
    double share = 0;
    for_each_overlap(runs, window, [&](Range run) {
      if (run == window) {
        share = 1;
        return;
      }
      if (!energies) energies.emplace(code, length);
      share += energies->sum(shifted(run, -window.begin)) / energies->sum({0, length});
    });
    constexpr double kRounding = 1e-12;
    weights[gate] = share > kRounding ? static_cast<float>(1 / share) : 0;
  }
  if (!outliers_) return;
  const std::vector<float> powers = outliers_->powers.of(pulse, packed);
  for (Index gate = 0; gate < length_of(powers); ++gate) {
    if (outliers_->is_exceeded(gate, powers[gate])) weights[gate] = 0;
  }
}

NoiseLevels::Sums GateTally::measure(Index pulse) const {
  return levels_ ? levels_->measure(pulse) : NoiseLevels::Sums();
}

void GateTally::add(const float* weights, double energy, const NoiseLevels::Sums& levels) {
  if (levels_) levels_->add(levels);
  energy_ += energy;
  for (std::size_t gate = 0; gate < kept_.size(); ++gate) {
    if (weights[gate] == 0) continue;
    ++kept_[gate];
    usable_energy_[gate] += energy / weights[gate];
  }
}

void GateTally::write(const Findings& findings, Field<float> scales, std::byte* input) const {
  if (levels_) std::ranges::copy(levels_->results(), findings.levels.in(input).data);
  for (std::size_t gate = 0; gate < kept_.size(); ++gate) {
    findings.kept.in(input)[gate] = kept_[gate];
    scales.in(input)[gate] = kept_[gate] > 0 ? static_cast<float>(energy_ / usable_energy_[gate])
                                             : std::numeric_limits<float>::quiet_NaN();
  }
}

}  // namespace gpuproc
