#include "ops/pulsed/detection/echo.hpp"

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {

Replicas::Replicas(const Period& period, const Echo& echo)
    : period_(period),
      echo_(echo),
      skirt_(echo.skirt()),
      shaped_(period.length + 2 * skirt_),
      turned_(shaped_.size()) {}

void Replicas::shape(Index pulse, double fraction, std::vector<Complex64>& out) const {
  std::array<Complex128, 2 * Echo::kSkirt + 2> weights{};
  const Taps own = taps_of(echo_.response, fraction);
  const Taps plain = taps_of(kPlainResponse, fraction);
  for (Index k = 0; k < kTaps; ++k) {
    weights[skirt_ + own.first + k].re += own.weights[k];
    for (Index i = 0; i < length_of(echo_.correction); ++i) {
      Complex128& weight = weights[skirt_ + plain.first + k + i - Echo::kCorrectionReach];
      weight = weight + echo_.correction[i] * plain.weights[k];
    }
  }
  const Index margin = period_.train.is_bistatic ? skirt_ : 0;
  std::vector<Complex64> code = period_.sent_around(pulse, {-margin, period_.length + margin});
  out.assign(length_of(code) + 2 * skirt_, {});
  const auto add_filtered = [&] {
    std::vector<Complex64> taps(2 * skirt_ + 1);
    std::transform(weights.begin(), weights.begin() + length_of(taps), taps.begin(),
                   [](Complex128 weight) { return narrowed(weight); });
    add_convolved(code.data(), length_of(code), taps, out.data());
  };
  add_filtered();
  if (echo_.stretch != 0) {
    // To first order: what the middle of each half differs by, in proportion to the time.
    weights = {};
    for (const double side : {-1, 1}) {
      const Taps taps = taps_of(echo_.response, fraction + side * echo_.stretch / 4);
      for (Index k = 0; k < kTaps; ++k)
        weights[skirt_ + taps.first + k].re += side * taps.weights[k];
    }
    for (Index j = 0; j < length_of(code); ++j)
      code[j] =
          code[j] * static_cast<float>(real(2 * j + 1 - length_of(code)) / real(period_.length));
    add_filtered();
  }
  out.erase(out.begin(), out.begin() + margin);
  out.resize(turned_.size());
}

void Replicas::cut_at_neighbours(Index pulse) {
  const auto whole_of = [this](Index one) {
    return static_cast<Index>(std::floor(echo_.track.delay_of(period_, one)));
  };
  if (period_.continues(pulse)) std::fill_n(shaped_.begin(), skirt_, Complex64{});
  if (!period_.continues(pulse + 1)) return;
  const Index next = skirt_ + period_.length + whole_of(pulse + 1) - whole_of(pulse);
  std::fill(shaped_.begin() + std::clamp<Index>(next, 0, length_of(shaped_)), shaped_.end(),
            Complex64{});
}

Replicas::Replica Replicas::of(Index pulse) {
  const Track& track = echo_.track;
  const double delay = track.delay_of(period_, pulse);
  const double whole = std::floor(delay);
  const Index count = length_of(shaped_);
  const Index neighbour = pulse > 0 ? pulse - 1 : period_.pulses() - 1;
  const double step = std::abs(delay - track.delay_of(period_, neighbour)) * real(kDelayNodes);
  if (period_.train.has_one_code && period_.pulses() > 2 && step < 0.5) {
    // Many pulses lie between the same two nodes, so they share the work of filtering.
    const double place = (delay - whole) * real(kDelayNodes);
    const Index node = std::min(static_cast<Index>(place), kDelayNodes - 1);
    for (Index side = 0; node != node_ && side < 2; ++side)
      shape(pulse, real(node + side) / real(kDelayNodes), nodes_[side]);
    node_ = node;
    blend(nodes_[0].data(), nodes_[1].data(), static_cast<float>(place - real(node)), count,
          shaped_.data());
  } else {
    shape(pulse, delay - whole, shaped_);
    cut_at_neighbours(pulse);
  }
  const Complex64* ramp =
      ramp_.of(track.received_at(period_.times[pulse]), track.chirp, -real(count - 1) / 2, count);
  multiply_series(shaped_.data(), ramp, count, turned_.data());
  return {static_cast<Index>(whole) - skirt_, turned_,
          turned(track.turns_of(period_, pulse, whole))};
}

}  // namespace gpuproc::detect
