#include "ops/pulsed/inputs/gate_windows.hpp"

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

WindowBound::WindowBound(std::span<const Index> delays, Index code_length)
    : code_length_(code_length), all_gates_(GateWindows(delays, code_length).samples()) {
  for (std::size_t i = 1; i < delays.size(); ++i) {
    largest_step_ =
        std::max(largest_step_, std::min(code_length, std::abs(delays[i] - delays[i - 1])));
  }
}

}  // namespace gpuproc
