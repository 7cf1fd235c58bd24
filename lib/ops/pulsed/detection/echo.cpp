#include "ops/pulsed/detection/echo.hpp"

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {

Replicas::Replicas(const Period& period, const Echo& echo)
    : period_(period),
      echo_(echo),
      skirt_(echo.skirt()),
      turned_(period.length + 2 * skirt_),
      shaped_(round_up(length_of(turned_), kConvolvedAtOnce)),
      sent_(shaped_.size() + 2 * skirt_) {}

void Replicas::shape(Index pulse, double fraction, std::vector<Complex64>& out) {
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
  const auto filter_into = [&](std::vector<Complex64>& sums) {
    std::array<Complex64, weights.size()> taps{};
    std::ranges::transform(weights, taps.begin(), [](Complex128 one) { return narrowed(one); });
    sums.resize(shaped_.size());
    convolve(&sent_[2 * skirt_], std::span(taps).first(2 * skirt_ + 1), sums);
  };
  period_.copy_sent(pulse, -2 * skirt_, sent_);
  filter_into(out);
  if (echo_.stretch == 0) return;

  // To first order: what the middle of each half differs by, in proportion to the time.
  weights = {};
  for (const double side : {-1, 1}) {
    const Taps taps = taps_of(echo_.response, fraction + side * echo_.stretch / 4);
    for (Index k = 0; k < kTaps; ++k) weights[skirt_ + taps.first + k].re += side * taps.weights[k];
  }
  for (Index j = 0; j < length_of(sent_); ++j) {
    const double time = real(2 * (j - 2 * skirt_) + 1 - period_.length) / real(period_.length);
    sent_[j] = sent_[j] * static_cast<float>(time);
  }
  std::vector<Complex64> change;
  filter_into(change);
  add_scaled(change.data(), {1, 0}, length_of(change), out.data());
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
  const Index count = length_of(turned_);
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
