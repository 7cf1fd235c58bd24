#include "ops/pulsed/pulse_doppler/map_noise.hpp"

#include "core/log.hpp"
#include "device/cpu/cpu_device.hpp"
#include "ops/statistics.hpp"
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

/// Sets the groups of cells to zero whose power is clearly above that of the quieter groups. Zeros
/// do not count as noise.
void clear_raised(View<Complex64, 2> cells, Index groups,
                  const std::function<Index(Index)>& group_of) {
  constexpr float kRaised = 1.3F;
  std::vector<float> powers(cells.shape[1]);
  for (Index channel = 0; channel < cells.shape[0]; ++channel) {
    for (Index i = 0; i < cells.shape[1]; ++i) powers[i] += power(cells[channel][i]);
  }
  std::vector<float> levels(groups);
  std::vector<float> counts(groups);
  for (Index i = 0; i < cells.shape[1]; ++i) {
    if (!(powers[i] > 0)) continue;
    levels[group_of(i)] += powers[i];
    ++counts[group_of(i)];
  }
  std::ranges::transform(levels, counts, levels.begin(), std::divides());
  std::vector<float> known = levels;
  std::erase_if(known, [](float level) { return std::isnan(level); });
  if (known.empty()) return;
  const float most = kRaised * static_cast<float>(quantile_of(known, 0.25));
  for (Index i = 0; i < cells.shape[1]; ++i) {
    if (!(levels[group_of(i)] > most)) continue;
    for (Index channel = 0; channel < cells.shape[0]; ++channel) cells[channel][i] = {};
  }
}

/// The options of a map that is made only for its cube.
PulseDopplerOptions for_small_cube(PulseDopplerOptions options) {
  constexpr Index kMostPulses = 32;
  options.nfft = options.coherent = std::min(*options.coherent, kMostPulses);
  options.mti = Mti::none;
  options.keep = {.map = false, .cube = true};
  options.independent_channels = 1;
  // No cell is to be found, so the smallest window does, whose threshold is the quickest to find.
  options.guard = {0, 0};
  options.train = {1, 0};
  options.pfa = 1e-12;
  return options;
}

}  // namespace

ChannelNoise noise_of_maps(const PulseTrain& train, const PulseDopplerOptions& options,
                           const CleaningOptions& cleaning, ThreadPool& pool) {
  constexpr Index kMostMaps = 3;
  const Index channels = train.channel_count();
  const PulseDopplerOptions small = for_small_cube(options);
  const Index lines = *small.nfft;
  const Index periods = train.pulse_count / lines;
  const Index all = length_of(train.gates.delays);
  const Index gates =
      std::min(all, divide_up(std::max<Index>(8 * kKiB, 256 * channels), kMostMaps * lines));
  // The maps are of the first, the middle and the last gates and periods.
  const Index maps = std::min(kMostMaps, std::max(periods, divide_up(all, gates)));

  std::vector<Complex64> room(channels * maps * gates * lines);
  const View<Complex64, 2> cells{room.data(), {channels, maps * gates * lines}};
  const log::Scope silence(nullptr);
  const std::unique_ptr<Device> host = make_cpu_device(pool);
  for (Index i = 0; i < maps; ++i) {
    const auto share_of = [&](Index last) { return i * last / std::max<Index>(maps - 1, 1); };
    PulseTrain some = train;
    const auto first = train.gates.delays.begin() + share_of(all - gates);
    some.gates = {.delays = {first, first + gates}};
    if (!train.sweep)
      some.windows = std::make_shared<GateWindows>(some.gates.delays, train.code_length);
    const std::unique_ptr<Computation> cube =
        make_pulse_doppler(some, small, {make_rule_book(some, small)}, cleaning);
    CubeSink sink(length_of(cube->layout().datasets) - 1, cells,
                  share({0, cells.shape[1]}, maps, i));
    Workspace workspace(*host);
    run_computation(*cube, workspace, sink,
                    {.rows = piece({0, train.pulse_count}, lines, share_of(periods - 1))});
  }
  // An echo's sidelobes are alike in all channels. They lift its lines a little, or its gates if
  // the codes vary.
  clear_raised(cells, maps * lines,
               [&](Index i) { return i / (gates * lines) * lines + i % lines; });
  clear_raised(cells, maps * gates, [&](Index i) { return i / lines; });
  // A mirrored map is made of the conjugates of what was received.
  for (Complex64& value : room) value = options.flip_doppler ? conj(value) : value;
  return ChannelNoise(cells);
}

}  // namespace gpuproc::detect
