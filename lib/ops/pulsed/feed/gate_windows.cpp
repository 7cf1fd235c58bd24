#include "ops/pulsed/feed/gate_windows.hpp"

#include <numeric>

namespace gpuproc {

GateWindows::GateWindows(std::span<const Index> delays, Index code_length)
    : offsets_(delays.size()) {
  std::vector<Index> order(delays.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return delays[a] < delays[b]; });
  for (const Index gate : order) {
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
  for (const Range stretch : stretches_) {
    read_flat(echo, {pulse_start + stretch.begin, pulse_start + stretch.end}, packed);
    packed += stretch.size();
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
