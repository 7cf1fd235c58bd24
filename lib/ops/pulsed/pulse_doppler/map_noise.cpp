#include "ops/pulsed/pulse_doppler/map_noise.hpp"

#include "core/log.hpp"
#include "device/cpu/cpu_device.hpp"
#include "pipeline/pipeline.hpp"

namespace gpuproc::detect {
namespace {

/// Takes one map's cube, which is the layout's last dataset, into some columns of (channel, cell).
class CubeSink final : public Sink {
 public:
  CubeSink(Index dataset, View<Complex64, 2> cells, Range own)
      : dataset_(dataset), cells_(cells), own_(own) {}

  void write(const Block& block, const std::byte* data) override {
    if (block.dataset != dataset_) return;
    std::copy_n(
        reinterpret_cast<const Complex64*>(data), block.columns.size(),
        &cells_[block.columns.begin / own_.size()][own_.begin + block.columns.begin % own_.size()]);
  }

 private:
  Index dataset_;
  View<Complex64, 2> cells_;
  Range own_;
};

}  // namespace

ChannelNoise noise_of_maps(const PulseTrain& train, const PulseDopplerOptions& options,
                           const CleaningOptions& cleaning, ThreadPool& pool) {
  constexpr Index kMostPulses = 32;
  constexpr Index kMostMaps = 3;
  const Index channels = train.channel_count();
  PulseDopplerOptions small = options;
  small.nfft = small.coherent = std::min(*options.coherent, kMostPulses);
  small.mti = Mti::none;
  small.keep = {.map = false, .cube = true};
  small.independent_channels = 1;
  // No cell is to be found, so the smallest window does, whose threshold is the quickest to find.
  small.guard = {0, 0};
  small.train = {1, 0};
  small.pfa = 1e-12;
  const Index periods = train.pulse_count / *small.coherent;
  const Index maps = std::min(kMostMaps, periods);

  PulseTrain some = train;
  const Index all = length_of(train.gates.delays);
  const Index gates =
      std::min(all, divide_up(std::max<Index>(8 * kKiB, 256 * channels), maps * *small.nfft));
  const auto first = train.gates.delays.begin() + (all - gates) / 2;
  some.gates = {.delays = {first, first + gates}};
  if (!train.sweep)
    some.windows = std::make_shared<GateWindows>(some.gates.delays, train.code_length);
  const std::unique_ptr<Computation> cube =
      make_pulse_doppler(some, small, {make_rule_book(some, small)}, cleaning);

  std::vector<Complex64> room(channels * maps * gates * *small.nfft);
  const View<Complex64, 2> cells{room.data(), {channels, maps * gates * *small.nfft}};
  const log::Scope silence(nullptr);
  const std::unique_ptr<Device> host = make_cpu_device(pool);
  Workspace workspace(*host);
  for (Index i = 0; i < maps; ++i) {
    const Index period = i * (periods - 1) / std::max<Index>(maps - 1, 1);
    CubeSink sink(length_of(cube->layout().datasets) - 1, cells,
                  share({0, cells.shape[1]}, maps, i));
    run_computation(*cube, workspace, sink,
                    {.rows = piece({0, train.pulse_count}, *small.coherent, period)});
  }
  // A mirrored map is made of the conjugates of what was received.
  for (Complex64& value : room) value = options.flip_doppler ? conj(value) : value;
  return ChannelNoise(cells);
}

}  // namespace gpuproc::detect
