#include "ops/pulsed/spectrum/noise_gates.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace gpuproc {
namespace {

constexpr Index kMostNoiseGates = 32;

/// Gates that overlap by half fill a long window. A short one meets each part of the code in turn.
PulseTrain with_gates_in(PulseTrain train, Range window) {
  const Index length = train.code_length;
  const Index slack = std::abs(window.size() - length);
  const Index apart = window.size() < length ? window.size() : divide_up(length, 2);
  const Index count = std::min(divide_up(slack, apart) + 1, kMostNoiseGates);
  const Index first = std::min(window.begin, window.end - length) - train.places.tx_offset;
  train.gates = {};
  for (Index gate = 0; gate < count; ++gate) {
    train.gates.delays.push_back(first + gate * (slack / std::max<Index>(count - 1, 1)));
  }
  train.windows = std::make_shared<GateWindows>(train.gates.delays, length);
  return train;
}

CleaningOptions without_levels(CleaningOptions options) {
  options.noise_window = options.cal_window = std::nullopt;
  return options;
}

Reading::Needs needs_within(const Periods& own, Range window) {
  Reading::Needs needs{.code_window = own.reading().code_window};
  if (window.size() >= own.train().code_length) return needs;
  const Stretches& received = own.train().rx_windows;
  for (const Range open : received.empty() ? Stretches{window} : received) {
    if (!intersect(open, window).empty()) needs.only_samples.push_back(intersect(open, window));
  }
  return needs;
}

}  // namespace

Index NoiseGates::useful_samples(Index code_length, Index pulses) {
  // The noise's error is common to all gates, so it must stay well under each gate's own.
  constexpr Index kFewestLengths = 8;
  constexpr Index kLooks = 1024;
  constexpr Index kCheapSamples = 256;
  const Index lengths = std::max({kFewestLengths, kLooks / pulses, kCheapSamples / code_length});
  return code_length * std::min(lengths, kMostNoiseGates);
}

bool NoiseGates::are_cut(const PulseTrain& train, Range window) {
  const PulsePlaces& places = train.places;
  const Range sent = shifted({0, train.code_length}, places.tx_offset);
  return window.size() < train.code_length ||
         (train.blanks_tx && !intersect(window, sent).empty()) ||
         places.start(train.pulse_count - 1) + window.end > places.samples;
}

NoiseGates::NoiseGates(const Periods& own, Range window)
    : periods_(with_gates_in(own.train(), window), own.length(), without_levels(own.cleaning()),
               needs_within(own, window)),
      code_lengths_(
          static_cast<double>(std::min(window.size(), periods_.train().windows->samples())) /
          static_cast<double>(own.train().code_length)) {}

Tiling NoiseGates::tiling_beside(const Periods& own, Tiling tiling) const {
  const Index length = own.train().code_length;
  const Index depth = capped_product(tiling.depth, own.most_samples(tiling.rows) + length) /
                      (periods_.train().windows->samples() + length);
  return {own.most_periods(tiling.rows) * periods_.gates(),
          std::clamp<Index>(depth, 1, tiling.depth)};
}

}  // namespace gpuproc
