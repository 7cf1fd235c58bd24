#pragma once

#include "ops/pulsed/periods/period_steps.hpp"
#include "ops/pulsed/search/grid.hpp"

namespace gpuproc {

/// Where the results of one period's gates go, in device memory.
struct PeakOutputs {
  float* power;
  float* velocity;
  float* acceleration;
  float* noise;
  Index* pulses;  ///< Null if another chunk writes the period's count.
};

/// A period whose pulses have all been decimated, with what its kernels need from the step's input.
struct CompletePeriod {
  const PeriodPart& part;
  const double* accelerations;
  const double* starts;  ///< Its scheduled pulses' starts, in blocks. Only two stages get them.
  std::span<const double> starts_on_host;
  double middle;
  const Index* gate_rows;  ///< With a Walk, which of the batch's delays is each gate's own.
  PeakOutputs outputs;
};

/// A method of finding each gate's peak, with its places in the resident memory of one run. The
/// periods of a chunk use that memory one after another.
class PeakFinder {
 public:
  PeakFinder() = default;
  PeakFinder(const PeakFinder&) = delete;
  PeakFinder& operator=(const PeakFinder&) = delete;
  virtual ~PeakFinder() = default;

  /// Plans its FFTs, and says how they will run.
  virtual FftPath plan(Device& device) = 0;

  /// Adds the pulses of one step to the period's decimated series, each from its first block on.
  virtual void add_pulses(const PeriodPart& part, const Index* first_blocks,
                          const StepMemory& memory, Stream& stream) const = 0;
  /// The period has at least one valid pulse.
  virtual void find_peaks(const CompletePeriod& period, const StepMemory& memory,
                          Stream& stream) const = 0;
  /// Queues work that all periods share, at the start of a run.
  virtual void prepare(const double* /*accelerations*/, const StepMemory& /*memory*/,
                       Stream& /*stream*/) const {}
};

/// Both are for chunks of up to `rows` rows, and refer to their first two arguments.
[[nodiscard]] std::unique_ptr<PeakFinder> make_long_fft(const SearchGrid& grid,
                                                        const Periods& periods, Index rows,
                                                        const Device& device, Packing& resident);
[[nodiscard]] std::unique_ptr<PeakFinder> make_two_stages(const SearchGrid& grid,
                                                          const Periods& periods, Index rows,
                                                          const Device& device, Packing& resident);

}  // namespace gpuproc
