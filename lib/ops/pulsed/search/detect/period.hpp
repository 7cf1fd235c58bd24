#pragma once

#include "ops/pulsed/cleaning/host_pulses.hpp"
#include "ops/pulsed/search/grid.hpp"

/// Detection works on the host, on the undecimated samples of one period. Times and delays count
/// samples, and frequencies are turns a sample.
namespace gpuproc::detect {

/// What the periods of one job share: how their samples are read and cleaned.
struct Recording {
  /// It refers to `options` and `threads`.
  Recording(const PulseTrain& train, const CleaningOptions& options, Walk walk,
            ThreadPool& threads);

  const CleaningOptions& cleaning;
  Reading reading;
  ThreadPool& pool;
};

/// The valid pulses of one period, and their codes.
struct Period {
  /// `valid` is how many of its pulses the row pass took.
  Period(const Recording& recording, const SearchGrid& search, Index number, Index valid);

  [[nodiscard]] Index pulses() const { return length_of(numbers); }
  [[nodiscard]] const Complex64* code(Index pulse) const { return &codes[pulse * length]; }
  /// From the first valid pulse's start to the last one's end.
  [[nodiscard]] Index span() const { return starts.back() - starts.front() + length; }

  const PulseTrain& train;
  Range scheduled;
  std::unique_ptr<HostPulses> samples;
  const SearchGrid& grid;
  Index length;                ///< Of a code.
  std::vector<Index> numbers;  ///< Of the valid pulses, in `train`.
  std::vector<Index> starts;   ///< After the first scheduled pulse.
  /// As they were sent, and scaled so that together they have an energy of 1. A target's amplitude
  /// is then the root of its matched-filter power.
  std::vector<Complex64> codes;
  Index spacing = 0;      ///< Divides the time between any two of them; 0 for a single pulse.
  double middle = 0;      ///< The mean time of their samples.
  double resolution = 1;  ///< In range.
};

/// The motion of a point target. Its echo has the phase frequency * t - chirp * t^2 turns.
struct Track {
  double delay = 0;  ///< At the period's first scheduled pulse, as the frequency is.
  double frequency = 0;
  double chirp = 0;
  bool walks = false;  ///< Its delay follows its phase from pulse to pulse.

  [[nodiscard]] double turns(double time) const { return (frequency - chirp * time) * time; }
  [[nodiscard]] double frequency_at(double time) const { return frequency - 2 * chirp * time; }
  /// How far it has moved by the start of a pulse, in samples of delay, whether or not it `walks`.
  [[nodiscard]] double moved(const Period& period, Index pulse) const {
    return period.grid.delay_per_turn() * turns(static_cast<double>(period.starts[pulse]));
  }
  [[nodiscard]] Index delay_of(const Period& period, Index pulse) const {
    return std::llround(delay + (walks ? moved(period, pulse) : 0));
  }
  /// Changes the frequency at the period's middle, and the chirp about that time.
  void adjust(const Period& period, double by_frequency, double by_chirp) {
    frequency += by_frequency + 2 * by_chirp * period.middle;
    chirp += by_chirp;
  }
};

}  // namespace gpuproc::detect
