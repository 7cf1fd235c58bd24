#include "ops/fft_choice.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/search/peak_finder.hpp"

namespace gpuproc {
namespace {

/// One FFT over the whole period, pauses included, for each gate and acceleration. Groups of
/// accelerations take turns, if the table of chirps cannot hold all.
class LongFft final : public PeakFinder {
 public:
  LongFft(const SearchGrid& grid, const Periods& periods, Index rows, const Device& device,
          Packing& resident)
      : grid_(grid),
        chirp_count_(grid.options.accelerations->count),
        gates_(periods.most_gates(rows)),
        group_(chirps_held(rows, periods.gates())),
        fft_(grid.nfft, !grid.options.no_fused, gates_ * std::min(group_, 2 * rows - 1),
             gates_ * group_, device, resident),
        series_(resident.add<Complex64>(gates_, grid.nfft)),
        chirps_(resident.add<Complex64>(group_, grid.nfft)),
        peaks_(resident.add<Peak>(gates_, peaks_per_gate(fft_.path(), grid.nfft, group_))),
        best_(resident.add<Peak>(gates_)),
        energies_(resident.add<float>(gates_)) {}

  FftPath plan(Device& device) override {
    fft_.plan(device);
    return fft_.path();
  }

  void prepare(const double* accelerations, const StepMemory& memory,
               Stream& stream) const override {
    if (group_ == chirp_count_) make_chirps(accelerations, chirp_count_, memory, stream);
  }

  void add_pulses(const PeriodPart& part, const Index* first_blocks, const StepMemory& memory,
                  Stream& stream) const override {
    launch(stream, DecimateKernel{.batch = part.batch,
                                  .first_block = first_blocks,
                                  .nfft = grid_.nfft,
                                  .series = series_.in(memory.resident),
                                  .first = part.first});
  }

  void find_peaks(const CompletePeriod& period, const StepMemory& memory,
                  Stream& stream) const override {
    float* energies = energies_.in(memory.resident);
    PickKernel pick{
        .series = series_.in(memory.resident),
        .energies = fft_.path() == FftPath::cufft ? nullptr : energies,
        .peaks = peaks_.in(memory.resident),
        .gates = period.part.gates.size(),
        .nfft = grid_.nfft,
        .window = grid_.bins,
        .best = best_.in(memory.resident),
        .accelerations = period.accelerations,
        .velocity_per_bin = grid_.velocity_per_frequency() / static_cast<double>(grid_.nfft),
        .scale = 1 / period.part.energy,
        .pulses = period.part.valid,
        .power = period.outputs.power,
        .velocity = period.outputs.velocity,
        .acceleration = period.outputs.acceleration,
        .noise = period.outputs.noise,
        .pulses_out = period.outputs.pulses};
    for (Index i = 0; i < divide_up(chirp_count_, group_); ++i) {
      const Range group = piece({0, chirp_count_}, group_, i);
      if (group_ < chirp_count_)
        make_chirps(period.accelerations + group.begin, group.size(), memory, stream);
      launch(stream, PeaksKernel{.series = pick.series,
                                 .gates = pick.gates,
                                 .chirps = chirps_.in(memory.resident),
                                 .chirp_count = group.size(),
                                 .fft = fft_.in(memory.resident),
                                 .window = grid_.bins,
                                 .peaks = peaks_.in(memory.resident),
                                 .energies = energies});
      pick.first_chirp = static_cast<int>(group.begin);
      pick.candidates = static_cast<int>(peaks_per_gate(fft_.path(), grid_.nfft, group.size()));
      launch(stream, pick);
    }
  }

 private:
  /// The table shrinks with the chunk, so that the planner can fit any number of accelerations.
  [[nodiscard]] Index chirps_held(Index rows, Index gates) const {
    const Index chirp_bytes = grid_.nfft * size_of(ElementType::complex64);
    const Index most = 256 * kMiB / (chirp_bytes + gates * Index{sizeof(Peak)});
    const Index wanted = std::max(2 * rows - 1, 16 * kKiB / chirp_bytes);
    return std::clamp<Index>(std::min(wanted, most), 1, chirp_count_);
  }

  void make_chirps(const double* accelerations, Index count, const StepMemory& memory,
                   Stream& stream) const {
    launch(stream, ChirpKernel{.accelerations = accelerations,
                               .count = count,
                               .nfft = grid_.nfft,
                               .turns_factor = grid_.chirp_per_acceleration(),
                               .chirps = chirps_.in(memory.resident)});
  }

  const SearchGrid& grid_;
  Index chirp_count_;
  Index gates_;
  Index group_;
  FftChoice fft_;
  Field<Complex64, 2> series_;
  Field<Complex64, 2> chirps_;
  Field<Peak, 2> peaks_;
  Field<Peak> best_;
  Field<float> energies_;
};

}  // namespace

std::unique_ptr<PeakFinder> make_long_fft(const SearchGrid& grid, const Periods& periods,
                                          Index rows, const Device& device, Packing& resident) {
  return std::make_unique<LongFft>(grid, periods, rows, device, resident);
}

}  // namespace gpuproc
