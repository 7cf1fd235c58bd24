#pragma once

#include "ops/pulsed/detection/echo.hpp"

namespace gpuproc::detect {

/// The cleaned recording, less the echoes that have been found in one period. It holds the samples
/// that were last asked for if they fit, and reads them again if not; the values are the same. Of
/// several channels, its rows are those of one *beam*.
class Residual {
 public:
  /// Some delays of one pulse. Samples that are not usable are zero.
  struct Row {
    const Complex64* samples;
    Index first;  ///< The delay of samples[0].
    const std::vector<Range>& unusable;

    [[nodiscard]] const Complex64* at(Index delay) const { return samples + (delay - first); }
    [[nodiscard]] Index usable_in(Range delays) const;
  };

  /// The rows of some consecutive valid pulses.
  struct Rows {
    Range pulses;
    const Complex64* samples;
    Range delays;
    const std::vector<Range>* unusable;

    [[nodiscard]] Row operator[](Index pulse) const {
      const Index row = pulse - pulses.begin;
      return {samples + row * delays.size(), delays.begin, unusable[row]};
    }
  };

  struct Subtracted {
    Index key;
    Echo echo;
    std::vector<Complex128> gains;  ///< Empty for one channel.
    Range delays;                   ///< The samples that it reaches in its own pulses.
  };

  explicit Residual(const Period& of) : period(of) {}

  /// Turns the beam, of length 1, to an echo with these values in the channels.
  void look_at(std::vector<Complex128> values);
  /// The noise in that beam over the mean of the channels'.
  [[nodiscard]] double beam_noise() const;
  /// Subtracts this echo, in place of any that had this key. Each channel has it times its own of
  /// the `gains`, which by default are the beam's.
  void subtract(Index key, Echo echo, std::vector<Complex128> gains = {});
  void restore(Index key);
  [[nodiscard]] const std::vector<Subtracted>& echoes() const { return echoes_; }
  /// It changes whenever the echoes do.
  [[nodiscard]] Index version() const { return length_of(changes_); }
  /// True if any of these delays' samples have changed since that version.
  [[nodiscard]] bool has_changed(Index since, Range delays) const;

  /// Calls work(rows) for each piece of the period, on several threads, and join() with what each
  /// returned, in order. The rows have at least `delays`. The pieces do not depend on the threads
  /// or on the memory, so neither do sums over them.
  template <class Work, class Join>
  void reduce(Range delays, const Work& work, const Join& join) {
    for_each_batch(delays, [&](std::span<const Rows> pieces) {
      std::vector<decltype(work(pieces.front()))> results(pieces.size());
      period.in_parallel(length_of(pieces), [&](Index i) { results[i] = work(pieces[i]); });
      for (auto& result : results) join(result);
    });
  }
  /// Calls work(rows) for each piece, as reduce() does, where it returns nothing.
  void for_each_piece(Range delays, const std::function<void(const Rows&)>& work);
  /// Calls visit(pulse, its row) for each valid pulse in turn.
  void for_each_row(Range delays, const std::function<void(Index, const Row&)>& visit);

  /// The period's pulses alone, with this as their echo and gates at `delays`, which a grid may
  /// leave by `margin` samples. It refers to this object.
  [[nodiscard]] PulseTrain train(std::vector<Index> delays, Index margin);
  /// For that train's sources, which several threads may read. `pulses` have the job's numbers. A
  /// sample that is not usable is NaN, and the code of a pulse that is not valid is zero.
  void read_samples(Range pulses, Range delays, Complex64* out);
  void read_channels(Range pulses, Range delays, View<Complex64, 3> out);
  void read_codes(Range pulses, Range samples, Complex64* out);

  const Period& period;

 private:
  void for_each_batch(Range delays, const std::function<void(std::span<const Rows>)>& visit);
  /// Calls work(some pulses, the place of their first sample) for the pieces of a (pulses, delays)
  /// array, on several threads.
  void in_pieces(Range pulses, Range delays, const std::function<void(Range, Index)>& work) const;
  /// The delays to hold when these are needed.
  [[nodiscard]] Range worth_holding(Range delays) const;
  void hold(Range pulses, Range delays);
  /// From `rows`, which are these `delays` of the pulses `numbers`, in a `channel` or else in the
  /// beam.
  void subtract_echoes(std::span<const Subtracted> echoes, std::span<const Index> numbers,
                       Range delays, Complex64* rows, std::optional<Index> channel = {}) const;
  [[nodiscard]] bool may_reach(const Subtracted& one, Range delays) const;
  [[nodiscard]] Complex128 gain_of(const Subtracted& one, std::optional<Index> channel) const;
  [[nodiscard]] SourcePtr source_of(Range delays);
  /// True if it holds these delays of every scheduled pulse.
  [[nodiscard]] bool holds_all_of(Range delays) const;
  const Complex64* held_less_echoes();

  std::vector<Subtracted> echoes_;  // The latest is last, so that it alone need be subtracted.
  std::vector<Complex128> beam_;
  std::vector<Range> changes_;  // The delays of each echo that came or went.
  Range pulses_;                // These delays of these valid pulses are held.
  Range delays_;
  Index room_ = 0;  // The samples in each of the two buffers.
  Buffer received_;
  std::vector<std::vector<Range>> unusable_;
  Buffer left_;
  Index taken_from_left_ = 0;  // It lacks so many of the first echoes; if 0, it is out of date.
  std::mutex mutex_;
};

}  // namespace gpuproc::detect
