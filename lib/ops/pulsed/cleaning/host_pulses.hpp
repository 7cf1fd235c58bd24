#pragma once

#include "ops/pulsed/cleaning/clean_reader.hpp"

namespace gpuproc {

/// A reader with memory of its own, for code that looks at a few pulses on the host, outside the
/// steps of a pipeline. Several threads may use it at once, and each then has a reader of its own.
class HostPulses {
 public:
  /// The memory that one takes.
  [[nodiscard]] static Index bytes_for(const Reading& reading, const CleaningOptions& options,
                                       Index pulses, ThreadPool& pool);

  /// It refers to all its arguments. It cleans as the period `pulses` is cleaned, whose background
  /// it recalls if the options keep them, and else measures.
  HostPulses(const Reading& reading, const CleaningOptions& options, Range pulses,
             ThreadPool& pool);

  /// Calls visit(pulse, its code, the code's energy) for the recorded ones of `pulses`, in order,
  /// until that returns false. The energy is 0 if the code is not valid, or if the pulses are
  /// `judged` and this one is not.
  void for_each_code(Range pulses, bool judged,
                     const std::function<bool(Index, View<const Complex64>, double)>& visit);

  /// Fills `out`, which is (channels, pulses, delays). A sample that is not usable or not finite is
  /// NaN, as is one outside the reading's delays.
  void read(Range pulses, Range delays, View<Complex64, 3> out);
  /// Reads (pulses, delays) of the first channel, or of the sum of all with these `weights`.
  void read(Range pulses, Range delays, View<Complex64, 2> out,
            std::span<const Complex64> weights = {});

 private:
  struct Reader;
  [[nodiscard]] std::shared_ptr<Reader> borrow_reader();
  /// Calls take(a block's samples, its first row and column in `out`), after it has set what they
  /// may leave out of `out` to NaN.
  void for_each_block(Range pulses, Range delays, View<Complex64> out,
                      const std::function<void(View<Complex64, 3>, Index, Index)>& take);

  const Reading& reading_;
  const CleaningOptions& options_;
  Range pulses_;
  std::unique_ptr<Device> device_;
};

/// Calls visit(code) for a train's first recorded codes as they are, until that returns false. A
/// code that is not valid is empty.
void for_first_codes(const PulseTrain& train,
                     const std::function<bool(View<const Complex64>)>& visit);

}  // namespace gpuproc
