#pragma once

#include "ops/pulsed/cleaning/host_pulses.hpp"
#include "ops/pulsed/detection/directions.hpp"
#include "ops/pulsed/detection/reruns.hpp"
#include "ops/pulsed/detection/series.hpp"
#include "ops/pulsed/detection/waveform.hpp"

namespace gpuproc::detect {

/// The farthest from a target that the level of clutter or sidelobes is measured, in samples.
constexpr Index kLongestProfile = 4096;

/// The bytes in which the rows of one *piece* of a period fit.
constexpr Index kLeastCache = 2 * kMiB;

/// What the periods of one job share: how their samples are read and cleaned, and what they mean.
class Recording {
 public:
  struct Setup {
    Index period_length = 1;
    Index walk = 0;  ///< The most samples by which the grid follows a target.
    bool mirrored = false;
    bool tx_is_conjugate = false;
    const Receivers* receivers = nullptr;  ///< Null if the job has one channel.
  };

  /// It refers to `options` and to the job's `device`.
  Recording(const PulseTrain& train, const CleaningOptions& options, Setup how, Device& device);

  /// The waveform of a train with one code, which is analysed only once.
  [[nodiscard]] std::shared_ptr<const Waveform> waveform_of(const Complex64* code) const;

  const CleaningOptions& cleaning;
  Setup setup;
  Reading reading;
  ThreadPool& pool;
  /// Negative if the receiver mirrors the spectrum; NaN without a carrier and a sample rate.
  double wavelength = NAN;
  /// How much an echo's delay grows for each turn of its phase; 0 if that is not known.
  double delay_per_turn = 0;
  Index cache_bytes = 0;  ///< For the codes and samples of each period that is being worked on.
  mutable FftCache ffts;
  mutable Reruns reruns;

 private:
  mutable std::once_flag analysed_;
  mutable std::shared_ptr<const Waveform> waveform_;
};

/// How a map weighs the pulses of a period, if not as a matched filter does; see DopplerStage.
struct Taper {
  std::vector<float>
      weights;  ///< The window over the canceller's outputs; empty for a matched filter.
  int taps = 1;
  bool less_mean = false;
};

/// The valid pulses of one period, and their codes.
class Period {
 public:
  /// `valid` is how many of its pulses the row pass took. If that has kept the energies of all its
  /// codes, those are read only once they are needed. It refers to `of`.
  Period(const Recording& of, Index number, Index valid,
         std::span<const double> kept_energies = {});

  [[nodiscard]] Index pulses() const { return length_of(numbers); }
  /// As it was sent, and scaled so that all the codes together have an energy of 1. A target's
  /// amplitude is then the root of its matched-filter power. It lasts until the next call.
  [[nodiscard]] const Complex64* code(Index pulse) const;
  /// Gives some pulses' codes without reading the others, or the one code that all share.
  [[nodiscard]] std::vector<Complex64> copy_of_codes(Range some) const;
  /// True if a pulse's code goes on from that of the pulse before, as a passive radar's batches do.
  /// The echoes of the two then run into each other.
  [[nodiscard]] bool continues(Index pulse) const {
    return train.is_bistatic && pulse > 0 && pulse < pulses() &&
           numbers[pulse] == numbers[pulse - 1] + 1;
  }
  /// Writes what was sent from the place `first` of a code on, as far as the codes continue, and 0
  /// beyond.
  void copy_sent(Index pulse, Index first, std::span<Complex64> sent) const;
  /// Writes a pulse's code's correlation with what was sent, from a lag of 0 on. Several threads
  /// may ask for different pulses.
  void correlate_code(Index pulse, std::span<Complex128> lags) const;
  /// If so, codes last for good, and several threads may ask for them.
  [[nodiscard]] bool holds_all_codes() const { return train.has_one_code || room_ >= pulses(); }
  /// The threads that may work on its pieces at once.
  [[nodiscard]] int workers() const;
  void in_parallel(Index count, const std::function<void(Index)>& work) const;
  /// From the first valid pulse's start to the last one's end.
  [[nodiscard]] double span() const { return times.back() - times.front() + real(length); }
  [[nodiscard]] bool is_tapered() const { return !taper.weights.empty(); }

  const Recording& recording;
  const PulseTrain& train;
  Range scheduled;
  std::unique_ptr<HostPulses> samples;
  Index length;                  ///< The samples in a code.
  std::vector<Index> numbers;    ///< The valid pulses' numbers in `train`.
  std::vector<double> energies;  ///< Their codes' shares of the period's energy.
  std::vector<double> times;     ///< The samples from the period's middle to each code's.
  std::vector<double> lateness;  ///< See lateness_of().
  double start = 0;              ///< The time of the first scheduled pulse, which is not positive.
  double spacing = 0;            ///< Divides the time between any two pulses; 0 for a single pulse.
  std::shared_ptr<const Waveform> waveform;  ///< It describes the strongest code.
  Taper taper;

 private:
  void allocate_codes(Index count) const;
  void list_pulses(Index valid);
  void find_times();
  void read_codes(Range some, Complex64* codes) const;
  [[nodiscard]] Complex64* held_codes() const { return reinterpret_cast<Complex64*>(codes_.get()); }

  double scale_ = 1;
  Index room_;  // The most codes that are held.
  mutable std::once_flag has_all_codes_;
  mutable Range held_;
  mutable Buffer codes_;
  mutable std::vector<std::vector<Complex128>> correlations_;  // By pulse, unless none are kept.
};

}  // namespace gpuproc::detect
