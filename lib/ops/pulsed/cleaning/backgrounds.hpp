#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "kernels/cleaning/offset.hpp"

namespace gpuproc {

/// What cleaning subtracts from one period.
struct Background {
  std::vector<Offsets> offsets;     ///< Each channel has its own.
  std::vector<Complex128> clutter;  ///< The amplitudes, as (channel, delay).
};

/// The backgrounds that a job's readers have measured, by each period's first pulse, so that the
/// detector's readers need not measure them again. Safe for several threads.
class Backgrounds {
 public:
  void keep(Index first_pulse, Background background) {
    const std::scoped_lock lock(mutex_);
    if (!kept_.contains(first_pulse)) kept_[first_pulse] = std::move(background);
  }

  [[nodiscard]] std::optional<Background> find(Index first_pulse) const {
    const std::scoped_lock lock(mutex_);
    const auto found = kept_.find(first_pulse);
    return found == kept_.end() ? std::nullopt : std::optional(found->second);
  }

  void forget(Range pulses) {
    const std::scoped_lock lock(mutex_);
    kept_.erase(kept_.lower_bound(pulses.begin), kept_.lower_bound(pulses.end));
  }

 private:
  mutable std::mutex mutex_;
  std::map<Index, Background> kept_;
};

}  // namespace gpuproc
