#include "ops/pulsed/feed/gate_windows.hpp"

#include <numeric>

namespace gpuproc {

GateWindows::GateWindows(std::span<const Index> delays, Index code_length)
    : offsets_(delays.size()) {
  std::vector<Index> order;  // Empty if the gates are in order already.
  if (!std::ranges::is_sorted(delays)) {
    order.resize(delays.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index gate) { return delays[gate]; });
  }
  const auto gate_at = [&order](Index place) { return order.empty() ? place : order[place]; };
  // Counted first, as a vector that grows would take up to three times the memory.
  Index breaks = 0;
  for (Index place = 1; place < length_of(delays); ++place) {
    breaks += delays[gate_at(place)] > delays[gate_at(place - 1)] + code_length ? 1 : 0;
  }
  stretches_.reserve(breaks + 1);
  for (Index place = 0; place < length_of(delays); ++place) {
    const Index gate = gate_at(place);
    const Index delay = delays[gate];
    if (stretches_.empty() || delay > stretches_.back().end) stretches_.push_back({delay, delay});
    samples_ += delay + code_length - stretches_.back().end;
    stretches_.back().end = delay + code_length;
    offsets_[gate] = samples_ - code_length;
  }
  if (offsets_.size() > 1) step_ = offsets_[1] - offsets_[0];
  for (std::size_t i = 2; i < offsets_.size(); ++i) {
    if (offsets_[i] - offsets_[i - 1] != step_) step_ = 0;
  }
}

void GateWindows::read(const Source& echo, Index pulse_start, Complex64* packed) const {
  // Shuffled gates leave each chunk thousands of short stretches. A read costs as much as copying
  // a few hundred samples, so near neighbours are read together with what lies between them.
  constexpr Index kWidestGap = 256;
  constexpr Index kMostTogether = 8 * kKiB;
  std::vector<Complex64> together;
  for (auto first = stretches_.begin(); first != stretches_.end();) {
    auto last = first;
    while (last + 1 != stretches_.end() && (last + 1)->begin - last->end <= kWidestGap &&
           (last + 1)->end - first->begin <= kMostTogether) {
      ++last;
    }
    const Range span{first->begin, last->end};
    const bool alone = first == last;
    if (!alone && length_of(together) < span.size()) together.resize(span.size());
    read_flat(echo, {pulse_start + span.begin, pulse_start + span.end},
              alone ? packed : together.data());
    for (; first <= last; packed += (first++)->size()) {
      if (!alone) std::copy_n(&together[first->begin - span.begin], first->size(), packed);
    }
  }
}

WindowBound::WindowBound(std::span<const Index> delays, Index code_length)
    : code_length_(code_length), all_gates_(GateWindows(delays, code_length).samples()) {
  for (std::size_t i = 1; i < delays.size(); ++i) {
    largest_step_ =
        std::max(largest_step_, std::min(code_length, std::abs(delays[i] - delays[i - 1])));
  }
}

}  // namespace gpuproc
