#include "ops/pulsed/pulse_doppler/rule_book.hpp"

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/scales.hpp"
#include "ops/pulsed/detection/series.hpp"

namespace gpuproc {

void GateCorrelation::add(View<const Complex64> sent, const std::vector<float>& window) {
  std::vector<Complex64> code(sent.begin(), sent.end());
  for (std::size_t j = 0; j < std::min(code.size(), window.size()); ++j)
    code[j] = code[j] * window[j];
  if (const double energy = energy_of(code.data(), length_of(code)); energy > 0)
    scale_code(codes_.emplace_back(code).data(), 1 / std::sqrt(energy), false, length_of(code));
}

WindowSide::Number GateCorrelation::at(Index lag) const {
  WindowSide::Number mean;
  for (const std::vector<Complex64>& code : codes_) {
    Complex128 sum{};
    if (nfft_ > 0) {
      const Complex128 step = detect::turned(-detect::real(lag) / detect::real(nfft_));
      for (const Complex64 weight : code) sum = sum * step + Complex128{power(weight), 0};
    } else if (lag < length_of(code)) {
      sum = inner_product(code.data() + lag, code.data(), length_of(code) - lag);
    }
    mean += WindowSide::Number(sum.re, sum.im) / static_cast<double>(codes_.size());
  }
  return mean;
}

std::vector<WindowSide::Number> GateCorrelation::of(Index spacing, Index count) const {
  std::vector<WindowSide::Number> correlation(count, 1);
  for (Index i = 1; i < count; ++i) correlation[i] = at(i * spacing);
  return correlation;
}

bool GateCorrelation::is_like(const GateCorrelation& other, Index spacing) const {
  return std::ranges::all_of(std::array{1, 3, 8}, [&](Index gates) {
    const auto [less, more] =
        std::minmax({1 - std::norm(at(gates * spacing)), 1 - std::norm(other.at(gates * spacing))});
    return more < 1.2 * less + 1e-6;
  });
}

RuleBook::RuleBook(const PulseTrain& train, std::vector<float> code_window)
    : window_(std::move(code_window)), spacing_(std::llround(usual_gate_spacing(train.gates))) {
  constexpr Index kFirstCodes = 4;
  const auto first = std::make_shared<GateCorrelation>(train.sweep ? train.sweep->nfft : 0);
  for_first_codes(train, [&](View<const Complex64> sent) {
    first->add(sent, window_);
    return first->codes() < kFirstCodes;
  });
  usual_ = first;
}

GateCorrelation RuleBook::sample(HostPulses& codes, Range pulses, Index count) const {
  GateCorrelation sampled;
  count = std::min(count, pulses.size());
  for (Index i = 0; i < count; ++i) {
    const Index pulse = pulses.begin + (2 * i + 1) * pulses.size() / (2 * count);
    codes.for_each_code({pulse, pulse + 1}, false,
                        [&](Index /*pulse*/, View<const Complex64> sent, double energy) {
                          if (energy > 0) sampled.add(sent, window_);
                          return true;
                        });
  }
  return sampled;
}

std::shared_ptr<const GateCorrelation> RuleBook::correlation_of(HostPulses& codes,
                                                                Range pulses) const {
  const GateCorrelation few = sample(codes, pulses, 6);
  if (few.codes() == 0 || few.is_like(*usual_, spacing_)) return usual_;
  return std::make_shared<GateCorrelation>(sample(codes, pulses, 32));
}

}  // namespace gpuproc
