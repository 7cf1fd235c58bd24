#include "ops/pulsed/feed/pulse_places.hpp"

#include "plan/plan.hpp"

namespace gpuproc {

Range recorded_with(const PulseTrain& train, Index pulse) {
  if (train.is_stream) return {0, element_count(train.echo->shape())};
  return shifted({0, train.least_spacing}, start_of(train, pulse));
}

Range until_next(const PulseTrain& train, Index pulse) {
  const Index next = pulse + 1 < train.scheduled.end ? start_of(train, pulse + 1) : kHuge;
  return intersect(recorded_with(train, pulse), {start_of(train, pulse), next});
}

Range own_samples(const PulseTrain& train, Index pulse) {
  const Range all = until_next(train, pulse);
  const Index usual = capped_product(8, train.least_spacing);
  if (all.size() <= usual) return all;
  const Index reach = train.tx_offset + std::ranges::max(train.gates.delays) + train.code_length;
  return piece(all, std::max(usual, reach), 0);
}

Range pulses_reaching(const PulseTrain& train, Range positions, Range window) {
  const Range all = train.scheduled;
  const auto first_from = [&](Index position) {
    return all.begin + largest_fitting(all.size(), [&](Index count) {
             return start_of(train, all.begin + count - 1) < position;
           });
  };
  const Index end = train.is_stream ? window.end : std::min(window.end, train.least_spacing);
  return intersect(
      all, {first_from(positions.begin - end + 1), first_from(positions.end - window.begin)});
}

void read_sent(const PulseTrain& train, Range positions, Complex64* sent) {
  constexpr float kUnknown = std::numeric_limits<float>::quiet_NaN();
  std::fill_n(sent, positions.size(), Complex64{});
  const Range window = shifted({0, train.code_length}, train.tx_offset);
  const Range pulses = pulses_reaching(train, positions, window);
  std::vector<Complex64> code;
  for (Index pulse = pulses.begin; pulse < pulses.end; ++pulse) {
    const Range place = shifted({0, train.code_length}, train.echo_start(pulse));
    const Range common = intersect(positions, place);
    const Range wanted = shifted(common, train.tx_start(pulse) - place.begin);
    const Range held = intersect(wanted, {0, element_count(train.tx->shape())});
    code.assign(common.size(), {kUnknown, kUnknown});
    if (!held.empty()) read_flat(*train.tx, held, code.data());
    Complex64* out = sent + (common.begin - positions.begin);
    for (Index j = 0; j < common.size(); ++j) out[j] = out[j] + code[j];
  }
}

}  // namespace gpuproc
