#pragma once

#include <span>

#include "core/sink.hpp"
#include "core/view.hpp"
#include "ops/pass.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {

/// The CF units of /time.
[[nodiscard]] std::string time_units(const PulseTrain& train);

/// For following a target that moves: beside each gate, `reach` more delays on either side are
/// decimated, `step` samples apart. The gates themselves are multiples of `step` apart.
struct Walk {
  Index step = 1;
  Index reach = 0;

  /// The delays of `gates` with those beside them, in ascending order.
  [[nodiscard]] std::vector<Index> delays_around(std::span<const Index> gates) const;
};

/// A pulse train cut into periods. A row of the output is one gate of one period, and the depth
/// of a step is its number of pulses, which may come from several periods.
class Periods {
 public:
  /// The last period may have fewer than `length` pulses. `needs` are the operation's own, beside
  /// those of the cleaning and of the walk.
  Periods(const PulseTrain& train, Index length, CleaningOptions cleaning,
          Reading::Needs needs = {}, Walk walk = {});
  Periods(const Periods&) = delete;
  Periods& operator=(const Periods&) = delete;
  ~Periods() = default;

  [[nodiscard]] const PulseTrain& train() const { return train_; }
  [[nodiscard]] const Reading& reading() const { return reading_; }
  [[nodiscard]] const CleaningOptions& cleaning() const { return cleaning_; }
  /// True if pulses count differently from gate to gate.
  [[nodiscard]] bool has_gate_weights() const {
    return train_.has_unusable() || cleaning_.outliers;
  }
  [[nodiscard]] Walk walk() const { return walk_; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] Index count() const { return divide_up(train_.pulse_count, length_); }
  [[nodiscard]] Index gates() const { return length_of(train_.gates.delays); }
  [[nodiscard]] Range pulses(Index period) const {
    return piece({0, train_.pulse_count}, length_, period);
  }

  /// Upper bounds for any chunk of `rows` rows.
  [[nodiscard]] Index most_periods(Index rows) const;
  [[nodiscard]] Index most_gates(Index rows) const { return std::min(rows, gates()); }
  /// The gates, and the delays that a Walk adds.
  [[nodiscard]] Index most_delays(Index rows) const;
  [[nodiscard]] Index most_samples(Index rows) const { return bound_.samples(most_gates(rows)); }

  /// The axes /time and /range, and /pulses as dataset 0. It refers to this object.
  [[nodiscard]] Layout layout() const;
  /// The entries of /pulses that the chunk `rows` writes.
  [[nodiscard]] Range counted_by(Range rows) const {
    return {divide_up(rows.begin, gates()), divide_up(rows.end, gates())};
  }
  /// The place of `period` among those entries; null if it has none.
  [[nodiscard]] Index* count_of(Index period, Range rows, View<Index> counts) const {
    const Index first = counted_by(rows).begin;
    return period < first ? nullptr : &counts[period - first];
  }

  /// The share of reading and cleaning in an Effort. Kernels that take one period at a time leave
  /// the threads of a CPU waiting for each other in between.
  [[nodiscard]] double core_seconds(bool one_at_a_time = true) const;
  /// The pairs of a pulse and a gate.
  [[nodiscard]] double windows() const {
    return static_cast<double>(capped_product(train_.pulse_count, gates()));
  }

  /// The bytes that one gate takes while its period lasts, and in the output.
  struct RowBytes {
    Index running;
    Index output;
    Index pulses_for_full_speed = 1;  ///< The pulses that one launch needs to keep a GPU busy.
  };
  [[nodiscard]] Tiling preferred_tiling(const Computation& computation, RowBytes row,
                                        Device& device, Index budget) const;

 private:
  CleaningOptions cleaning_;
  Reading reading_;
  const PulseTrain& train_;
  Index length_;
  Walk walk_;
  WindowBound bound_;
  std::optional<WindowBound> walked_;  // Bounds the samples that the delays of a Walk span.
};

}  // namespace gpuproc
