#include "kernels/search/two_stage.hpp"
#include "ops/fft_choice.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/search/peak_finder.hpp"

namespace gpuproc {
namespace {

/// An FFT within each pulse, then sums across the pulses: no work is spent on the pauses, and each
/// bin can be followed through the gates.
class TwoStages final : public PeakFinder {
 public:
  TwoStages(const SearchGrid& grid, const Periods& periods, Index rows, const Device& device,
            Packing& resident)
      : grid_(grid),
        second_(*grid.second_stage),
        pulses_(periods.length()),
        series_count_(capped_product(periods.most_delays(rows), pulses_)),
        fft_(grid.nfft, false, series_count_, series_count_, device, resident),
        series_(resident.add<Complex64>(series_count_, grid.blocks)),
        spectra_(resident.add<Complex64>(series_count_, grid.bins.count)),
        dechirps_(resident.add<Complex64>(pulses_, grid.blocks)),
        rotations_(resident.add<Complex64>(pulses_, grid.bins.count)),
        shifts_(resident.add<int>(pulses_, grid.bins.count)),
        chirps_(resident.add<Complex64>(pulses_, second_.group)),
        offsets_(resident.add<float>(2 * pulses_, second_.offsets)),
        best_(resident.add<float>(periods.most_gates(rows))) {}

  FftPath plan(Device& device) override {
    fft_.plan(device);
    return fft_.path();
  }

  void add_pulses(const PeriodPart& part, const Index* first_blocks, const StepMemory& memory,
                  Stream& stream) const override {
    launch(stream, DecimateKernel{.batch = part.batch,
                                  .first_block = first_blocks,
                                  .nfft = pulses_ * grid_.blocks,
                                  .series = series_.in(memory.resident),
                                  .first = part.first});
  }

  void find_peaks(const CompletePeriod& period, const StepMemory& memory,
                  Stream& stream) const override {
    const PeriodPart& part = period.part;
    const TwoStageTables tables{dechirps_.in(memory.resident), rotations_.in(memory.resident),
                                shifts_.in(memory.resident), chirps_.in(memory.resident),
                                offsets_.in(memory.resident)};
    const Complex64* series = series_.in(memory.resident);
    Complex64* spectra = spectra_.in(memory.resident);
    const auto [lowest, highest] = grid_.frequency_limits();
    const Index count = grid_.options.accelerations->count;
    // Most radars time every period alike.
    const bool has_tables = count <= second_.group && tabled_middle_ == period.middle &&
                            std::ranges::equal(tabled_starts_, period.starts_on_host);
    tabled_starts_.assign(period.starts_on_host.begin(), period.starts_on_host.end());
    tabled_middle_ = period.middle;
    for (Index i = 0; i < divide_up(count, second_.group); ++i) {
      const Range group = piece({0, count}, second_.group, i);
      const TwoStageCells cells = cells_of(period, group);
      if (!has_tables) launch(stream, TablesKernel{cells, tables});
      launch(stream, PulseSpectraKernel{cells, tables, series, part.batch.gates,
                                        fft_.in(memory.resident), spectra});
      launch(stream, AcrossPulsesKernel{.cells = cells,
                                        .tables = tables,
                                        .series = series,
                                        .spectra = spectra,
                                        .gate_rows = period.gate_rows,
                                        .gates = part.gates.size(),
                                        .first_group = i == 0,
                                        .best = best_.in(memory.resident),
                                        .accelerations = period.accelerations + group.begin,
                                        .velocity_per_frequency = grid_.velocity_per_frequency(),
                                        .repeat = second_.repeat,
                                        .lowest = lowest,
                                        .highest = highest,
                                        .scale = 1 / part.energy,
                                        .valid_pulses = part.valid,
                                        .power = period.outputs.power,
                                        .velocity = period.outputs.velocity,
                                        .acceleration = period.outputs.acceleration,
                                        .noise = period.outputs.noise,
                                        .pulses_out = period.outputs.pulses});
    }
  }

 private:
  [[nodiscard]] TwoStageCells cells_of(const CompletePeriod& period, Range group) const {
    const Sequence& accelerations = *grid_.options.accelerations;
    return {.pulses = static_cast<int>(pulses_),
            .blocks = static_cast<int>(grid_.blocks),
            .nfft = static_cast<int>(grid_.nfft),
            .bins = grid_.bins,
            .offsets = static_cast<int>(second_.offsets),
            .offset_step = second_.offset_step,
            .chirps = static_cast<int>(group.size()),
            .first_chirp = accelerations[group.begin] * grid_.chirp_per_acceleration(),
            .chirp_step = accelerations.step * grid_.chirp_per_acceleration(),
            .rows_per_turn = grid_.delay_per_turn() / static_cast<double>(grid_.walk.step),
            .reach = static_cast<int>(grid_.walk.reach),
            .starts = period.starts,
            .middle = period.middle};
  }

  const SearchGrid& grid_;
  const SearchGrid::SecondStage& second_;
  Index pulses_;
  Index series_count_;
  FftChoice fft_;
  Field<Complex64, 2> series_;
  Field<Complex64, 2> spectra_;
  Field<Complex64, 2> dechirps_;
  Field<Complex64, 2> rotations_;
  Field<int, 2> shifts_;
  Field<Complex64, 2> chirps_;
  Field<float, 2> offsets_;
  Field<float> best_;
  mutable std::vector<double> tabled_starts_;
  mutable double tabled_middle_ = 0;
};

}  // namespace

std::unique_ptr<PeakFinder> make_two_stages(const SearchGrid& grid, const Periods& periods,
                                            Index rows, const Device& device, Packing& resident) {
  return std::make_unique<TwoStages>(grid, periods, rows, device, resident);
}

}  // namespace gpuproc
