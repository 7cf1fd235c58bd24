#include "ops/launch.hpp"
#include "ops/pulsed/periods/compiled_fft.hpp"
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
        fft_(grid.nfft, false, gates_ * std::min(group_, 2 * rows - 1), gates_ * group_, device,
             resident),
        series_(resident.add<Complex64>(gates_, grid.nfft)),
        chirps_(resident.add<Complex64>(group_, grid.nfft)),
        peaks_(resident.add<Peak>(gates_, peaks_per_gate(fft_.path(), grid.nfft, group_))),
        best_(resident.add<Peak>(gates_)),
        energies_(resident.add<float>(gates_)),
        compiled_(plan_compiled(periods, device)),
        gate_peaks_(resident.add<RowPeak>(compiled_ ? gates_ : 0)),
        scratch_(resident.add<Complex64>(compiled_ ? compiled_->scratch_values() : 0)) {}

  FftPath plan(Device& device) override {
    if (compiled_ && compiled_->prepare(device)) return FftPath::fused;
    compiled_.reset();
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
    PickKernel pick{
        .series = series_.in(memory.resident),
        .energies = energies_.in(memory.resident),
        .peaks = peaks_.in(memory.resident),
        .gate_peaks = compiled_ ? gate_peaks_.in(memory.resident).data : nullptr,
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
      transform(pick.gates, group.size(), memory, stream);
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

  [[nodiscard]] std::optional<CompiledFft> plan_compiled(const Periods& periods,
                                                         const Device& device) const {
    const Index points =
        capped_product(periods.count() * periods.gates(), chirp_count_ * grid_.nfft);
    if (fft_.path() != FftPath::cufft || grid_.options.no_fused ||
        points < grid_.options.compile_from)
      return std::nullopt;
    return CompiledFft::plan({grid_.nfft, grid_.nfft, device.shared_memory_per_block(), false,
                              compiled::Yield::gate_peaks},
                             {group_, gates_}, false, device);
  }

  /// Leaves each gate's peaks over the first chirps of the table for a PickKernel.
  void transform(Index gates, Index chirp_count, const StepMemory& memory, Stream& stream) const {
    const Complex64* series = series_.in(memory.resident);
    const Complex64* chirps = chirps_.in(memory.resident);
    const BinWindow window = grid_.bins;
    if (!compiled_) {
      return launch(stream, PeaksKernel{.series = series,
                                        .gates = gates,
                                        .chirps = chirps,
                                        .chirp_count = chirp_count,
                                        .fft = fft_.in(memory.resident),
                                        .window = window,
                                        .peaks = peaks_.in(memory.resident),
                                        .energies = energies_.in(memory.resident)});
    }
    // To the compiled kernels, the chirps are the codes of pulses that all have the same samples.
    const PulseBatch batch{.samples = series,
                           .sample_stride = 0,
                           .codes = chirps,
                           .gate_offsets = nullptr,
                           .pulses = chirp_count,
                           .gates = gates,
                           .code_length = grid_.nfft,
                           .decimation = 1};
    const View<RowPeak> peaks = gate_peaks_.in(memory.resident);
    stream.fill(peaks.data, std::byte{0}, peaks.bytes());
    compiled_->run(batch, scratch_.in(memory.resident),
                   {.peaks = peaks, .first_bin = window.start, .bin_count = window.count}, stream);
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
  std::optional<CompiledFft> compiled_;
  Field<RowPeak> gate_peaks_;
  Field<Complex64> scratch_;
};

}  // namespace

std::unique_ptr<PeakFinder> make_long_fft(const SearchGrid& grid, const Periods& periods,
                                          Index rows, const Device& device, Packing& resident) {
  return std::make_unique<LongFft>(grid, periods, rows, device, resident);
}

}  // namespace gpuproc
