#include "ops/pulsed/pulse_doppler/found_cells.hpp"

#include "kernels/pulse_doppler/sweeps.hpp"
#include "ops/pulsed/pulse_doppler/points.hpp"

namespace gpuproc::doppler {
namespace {

void add_surroundings(const Hit* next, Index count, CfarWindow window,
                      std::vector<DetectedCell>& cells) {
  const Extent own = Surroundings::own_cells(window);
  for (Index i = 0; i < count; ++i, next += Surroundings::slots(window)) {
    const auto* record = reinterpret_cast<const Surroundings*>(next);
    const auto* values = reinterpret_cast<const Complex64*>(record + 1);
    const auto* steps =
        reinterpret_cast<const std::uint8_t*>(values + Surroundings::values(window));
    cells[record->hit].values.assign(values, values + Surroundings::values(window));
    cells[record->hit].surroundings = *record;
    cells[record->hit].own_lines.assign(steps, steps + own.rows * own.columns);
  }
}

/// `map` is the cell's, as (gate, line).
void add_cuts(View<const float, 2> map, Index reach, DetectedCell& cell) {
  constexpr Index kEnoughLines = 256;
  cell.near_gates = intersect({0, map.shape[0]}, {cell.gate - reach, cell.gate + reach + 1});
  cell.along_gates.resize(cell.near_gates.size());
  for (Index i = 0; i < cell.near_gates.size(); ++i)
    cell.along_gates[i] = map[cell.near_gates.begin + i][cell.line];
  const Index step = divide_up(map.shape[1], kEnoughLines);
  cell.along_lines.resize(map.shape[1] / step);
  for (Index i = 0; i < length_of(cell.along_lines); ++i)
    cell.along_lines[i] = map[cell.gate][i * step];
}

}  // namespace

void collect_cells(const PulseTrain& train, const PulseDopplerOptions& options,
                   const OutputFields& output, Range maps, Range tested,
                   std::shared_ptr<DetectedCells> found, Step& step) {
  const CfarWindow window = options.cfar_window();
  const Index channels = train.channel_count();
  const Index of_point = train.sweep ? PointValuesKernel::slots(channels) : 0;
  const auto end_of = [hits = output.hits](Index count) {
    return hits.part({count, count}).offset;
  };
  // There is room for a hit in every few cells, and few steps have more than this.
  step.collected_bytes = end_of(std::min(output.hits.size(), 4 * kKiB));
  step.bytes_to_collect = [=, counts = output.counts](const std::byte* buffer) {
    return end_of(counts.in(buffer)[0] * (1 + of_point) +
                  counts.in(buffer)[1] * Surroundings::slots(window));
  };
  step.collect = [=, found = std::move(found), counts = output.counts, hits = output.hits,
                  power = output.power, lines = *options.nfft,
                  reach = detect::ridge_gates(train)](const std::byte* buffer) {
    std::vector<DetectedCell> cells;
    cells.reserve(counts.in(buffer)[0]);
    const Hit* next = hits.in(buffer);
    for (; length_of(cells) < counts.in(buffer)[0]; ++next) {
      const Index row = next->cell / lines;
      cells.push_back({maps.begin + row / tested.size(), tested.begin + row % tested.size(),
                       next->cell % lines, next->snr, next->power, next->beside});
    }
    add_surroundings(next, counts.in(buffer)[1], window, cells);
    for (Index i = 0; of_point > 0 && i < length_of(cells); ++i, next += of_point) {
      const auto* values = reinterpret_cast<const Complex64*>(next);
      cells[i].values.assign(values, values + channels + PointValuesKernel::kBeside);
      add_cuts(power.in(buffer)[cells[i].period - maps.begin], reach, cells[i]);
    }
    found->add(std::move(cells));
  };
}

}  // namespace gpuproc::doppler
