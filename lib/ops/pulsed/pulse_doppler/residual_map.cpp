#include "ops/pulsed/pulse_doppler/residual_map.hpp"

namespace gpuproc::detect {
namespace {

/// Takes some elements of a lone map.
class PowerSink final : public Sink {
 public:
  PowerSink(Range wanted, std::vector<float>& powers) : wanted_(wanted), powers_(powers) {}

  void write(const Block& block, const std::byte* data) override {
    const Range common = intersect(block.columns, wanted_);
    if (block.dataset == 0 || common.empty()) return;  // That dataset is /pulses.
    std::copy_n(reinterpret_cast<const float*>(data) + (common.begin - block.columns.begin),
                common.size(), &powers_[common.begin - wanted_.begin]);
  }

 private:
  Range wanted_;
  std::vector<float>& powers_;
};

}  // namespace

ResidualMap::ResidualMap(Residual& residual, const PulseDopplerOptions& options, const Cfar& cfar,
                         Range tested, Range kept)
    : gates(tested), version(residual.version()), powers(kept.size() * *options.nfft) {
  const Period& period = residual.period;
  const std::vector<Index>& delays = period.train.gates.delays;
  const Range made = intersect({0, length_of(delays)},
                               {tested.begin - options.halo(), tested.end + options.halo()});
  PulseDopplerOptions own = options;
  own.coherent = period.scheduled.size();
  own.window = options.window_over(*own.coherent);
  own.keep = {.map = !kept.empty()};
  const Cfar again{.rules = cfar.rules};
  const std::unique_ptr<Computation> map = make_pulse_doppler(
      residual.train({delays.begin() + made.begin, delays.begin() + made.end}, 0), own, again);

  const Range rows = shifted(kept, -made.begin);
  PowerSink sink({rows.begin * *options.nfft, rows.end * *options.nfft}, powers);
  constexpr Index kMostSamplesOnHost = 200 * kKiB;
  const Index samples = period.scheduled.size() * (made.size() + period.length);
  period.recording.reruns.run(*map, sink, samples < kMostSamplesOnHost,
                              period.recording.cache_bytes);
  for (DetectedCell cell : again.found->take({0, 1})) {
    cell.gate += made.begin;
    if (cell.gate >= tested.begin && cell.gate < tested.end) cells.push_back(cell);
  }
}

}  // namespace gpuproc::detect
