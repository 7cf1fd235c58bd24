#pragma once

#include <map>

#include "ops/pulsed/cleaning/gate_tally.hpp"
#include "ops/pulsed/pulse_doppler/compression.hpp"

namespace gpuproc {

/// Reads, judges and cleans the pulses that one run compresses.
class PulseReader {
 public:
  /// What is known of a period whose pulses are being read.
  struct Period {
    std::vector<char> valid;  ///< For each pulse, once it has been read.
    std::vector<char> judged;
    std::shared_ptr<const CleanPeriod> cleaned;  ///< Null without cleaning.
    std::optional<GateTally> tally;              ///< Of the tile that is being read.
  };

  /// Where the pulses go, one after another. An invalid one becomes zeros.
  struct Buffers {
    std::byte* samples;
    Complex64* codes;  ///< With their window, and an energy of 1.
    float* weights;    ///< GateTally's, for each gate of the tile; null if there are none.
  };

  /// It refers to `periods`. `window` is that of the code.
  PulseReader(const Periods& periods, std::vector<float> window, ThreadPool& pool);

  /// If so, all pulses share a code, and read() writes only that.
  [[nodiscard]] static bool has_one_code(const PulseTrain& train);
  /// If so, read() leaves the samples as ShortSample.
  [[nodiscard]] static bool has_short_samples(const Periods& periods);
  [[nodiscard]] static Index sample_bytes(const Periods& periods);

  /// `restart` begins the periods' tallies anew. Earlier periods are forgotten.
  void read(Range pulses, const GateTile& tile, bool restart, Buffers to);
  /// One of those that were last read.
  [[nodiscard]] const Period& period(Index number) const { return known_.at(number); }

 private:
  void open_periods(Range numbers, Range gates, bool restart);
  /// Reads and judges one pulse. May be called from several threads.
  NoiseLevels::Sums load(Index pulse, const GateTile& tile, Buffers to);
  [[nodiscard]] bool load_code(const PulseTrain& train, Index pulse, Complex64* code) const;
  /// False if the pulse was not received.
  [[nodiscard]] bool load_samples(Index pulse, const GateTile& tile, bool judged,
                                  std::byte* out) const;
  void clean(Index pulse, const GateTile& tile, const CleanPeriod& period,
             Complex64* samples) const;

  const Periods& periods_;
  std::vector<float> window_;
  ThreadPool& pool_;
  const Source* short_echo_;
  std::vector<Complex64> one_code_;  // Empty unless there is one.
  bool one_code_is_valid_ = false;
  std::map<Index, Period> known_;
};

}  // namespace gpuproc
