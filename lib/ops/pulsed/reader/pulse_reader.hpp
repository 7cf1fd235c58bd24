#pragma once

#include "kernels/reader/sums.hpp"
#include "ops/pulsed/reader/pulse_store.hpp"

namespace gpuproc {

/// Consecutive pulses on the device. It lasts until its reader makes the next block.
struct PulseBlock {
  Range pulses;
  View<Complex64, 3> samples;  ///< (channel, pulse, sample).
  View<const Tile> tiles;      ///< The delays of those samples.
  PulsePlaces places;
  BlockCodes codes;
  const float* code_window = nullptr;
  /// On the host: the energy of each pulse's code under its window, or 0 if the pulse is not valid.
  std::vector<double> energies;

  [[nodiscard]] BlockSamples channel(Index number = 0) const {
    return {samples[number], tiles, pulses.begin, places};
  }
};

/// How a block is made.
struct BlockOptions {
  const Stretches* rx_windows = nullptr;  ///< If set, these replace the train's windows.
  bool with_codes = true;
  bool judged = true;  ///< If not, the block has no energies.
};
constexpr BlockOptions kOnlySamples{.with_codes = false, .judged = false};

/// The one way from a train's arrays to blocks of samples, and the one rule of a valid pulse:
///
/// - its code is finite, and has energy under its window, and
/// - its usable samples in the windows of all gates and channels are finite, and are not all zero.
///
/// A pulse is judged by all gates whichever a block has, or results would depend on how the gates
/// are split. Each run of a computation has its own reader, in that run's memory.
class PulseReader {
 public:
  struct Sizes {
    Index pulses;   ///< The pulses in a block.
    Index samples;  ///< The samples of one pulse in a block.
    /// The pulses of a period that is passed over several times, or 0. A GPU holds them if it can.
    Index period = 0;
    bool fetches = true;  ///< If not, no step brings a box, and all is read when it is asked for.
    /// The pulses of a step that is made into several blocks, or 0. A GPU fetches them if it can.
    Index step = 0;
  };

  /// It refers to `reading`. What the computation itself reads into `input` is declared before.
  PulseReader(const Reading& reading, Sizes sizes, const Device& device, Packing& input,
              Packing& resident);

  [[nodiscard]] const Reading& reading() const { return reading_; }
  [[nodiscard]] const PulseTrain& train() const { return reading_.train; }
  [[nodiscard]] Index most_pulses() const { return sizes_.pulses; }
  /// The most samples that one channel of a block holds, over all its pulses.
  [[nodiscard]] Index most_samples() const { return sizes_.pulses * sizes_.samples; }
  [[nodiscard]] Index most_codes() const { return codes_.shape[0]; }

  /// Reads a step's box on the host, ahead of its kernels. With `surveyed`, it brings the job's
  /// other delays along. Only this member may run beside the others.
  [[nodiscard]] PulseStore::Fetched fetch(Range pulses, const Stretches& delays, bool surveyed,
                                          std::byte* input) const;

  /// Begins to prepare a step, whose `queue` the members below then use.
  void begin(const PulseStore::Fetched& fetched, StepQueue& queue);
  [[nodiscard]] StepQueue& queue() const { return *queue_; }
  /// Keeps a period on the device if it fits, so that the passes over it read it only once.
  void hold(Range pulses);

  [[nodiscard]] PulseBlock read(Range pulses, const Stretches& delays,
                                const BlockOptions& options = {});
  /// A block without samples, whose energies say only whether the codes are valid.
  [[nodiscard]] PulseBlock read_codes(Range pulses);
  /// Makes sure that it is known which of `pulses` were received.
  void judge(Range pulses);
  /// Makes the block's pulses that were judged as not received invalid.
  void apply_verdicts(PulseBlock& block) const;
  /// Updates the block's energies once its codes have been changed.
  void remeasure_codes(PulseBlock& block);
  /// The block's energies, on the device.
  [[nodiscard]] View<const double> upload_energies(const PulseBlock& block);
  /// The sums of each of the block's codes, under `window` unless that is null.
  [[nodiscard]] View<const SampleSums> sum_codes(const PulseBlock& block, const float* window);
  /// The sums of each of the block's pulses, by a kernel that lacks only its output.
  [[nodiscard]] View<const SampleSums> sum_samples(SumSamplesKernel kernel);

  /// Cuts `pulses` into runs of at most `most`, in order, passing over gaps in the recording.
  void for_each_batch(Range pulses, Index most, const std::function<void(Range)>& visit) const;
  /// Cuts any pulses and delays into parts that fit a block. It calls visit(pulses, delays) for
  /// each part of a batch of pulses, and then done(pulses) if that is set.
  void for_each_part(Range pulses, const Stretches& delays,
                     const std::function<void(Range, const Stretches&)>& visit,
                     const std::function<void(Range)>& done = {}) const;

 private:
  enum class Verdict : char { unknown, received, lost };

  /// Where one array's conversion finds its tables.
  struct Tables {
    Field<Tile> tiles;
    Field<StoredPiece> pieces;
  };

  [[nodiscard]] PulsePlaces places_on_device(Range pulses);
  /// A kernel that makes `out` from one array, with the tables that it needs on the device.
  [[nodiscard]] ConvertKernel conversion(PulseStore::Array array, Range pulses,
                                         const Stretches& delays, const PulsePlaces& places,
                                         Field<Complex64, 2> out, bool marks_gates);
  void convert_codes(PulseBlock& block);
  void convert_echo(PulseBlock& block, const Stretches& delays, const BlockOptions& options,
                    unsigned* sightings);
  void measure_codes(PulseBlock& block);
  [[nodiscard]] bool has_verdicts(Range pulses) const;
  [[nodiscard]] unsigned* cleared_sightings(Range pulses);
  void take_verdicts(Range pulses, const unsigned* sightings);

  const Reading& reading_;
  Sizes sizes_;
  bool fetches_all_;  // A step's box has room for all the job's delays.
  Index fetched_pulses_;
  bool holds_periods_;
  PulseStore store_;
  Index most_stretches_;
  Field<Complex64, 2> samples_;  // The pulses of each channel follow those of the one before.
  Field<Complex64, 2> mask_;
  Field<Complex64, 2> codes_;
  Field<float> code_window_;
  // These pass between the host and the device.
  std::array<Tables, PulseStore::kArrays> tables_;
  Field<ChannelTerm> terms_;
  Field<Index> starts_;
  Field<Range> rx_windows_;
  Field<float> staged_window_;
  Field<unsigned> sightings_;
  Field<SampleSums> sums_;
  Field<double> energies_;

  StepQueue* queue_ = nullptr;
  bool has_window_ = false;
  // A period that is split among chunks or passed over again need not be judged again.
  Index first_verdict_ = 0;
  std::vector<Verdict> verdicts_;
};

}  // namespace gpuproc
