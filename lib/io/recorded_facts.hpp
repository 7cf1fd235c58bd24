#pragma once

#include "io/digital_rf/recording.hpp"
#include "io/samples/sample_file.hpp"

/// What an input says about its radar. A fact that cannot be right is ignored with a warning,
/// which names the option that gives it.
namespace gpuproc {

/// The number `name` in the file, in Hz.
[[nodiscard]] std::optional<double> stored_frequency(Input& input, const char* name,
                                                     const char* flag);

/// The time from one pulse to the next, in samples or in seconds.
struct StoredPeriod {
  double value;
  bool in_seconds;
};

/// The file's `ipp`. Without a unit of time, it is seconds if it is under 1, and otherwise samples,
/// of which there are at least `least`.
[[nodiscard]] std::optional<StoredPeriod> stored_period(Input& input, Index least);

/// The one frequency to which `signal` was tuned during `samples`, which count from 1970.
[[nodiscard]] std::optional<double> recorded_carrier(const digital_rf::Signal& signal,
                                                     Range samples);

/// The one frequency to which a SigMF recording was tuned during `samples`, by its captures.
[[nodiscard]] std::optional<double> captured_carrier(const SampleLayout& layout, Range samples,
                                                     const std::filesystem::path& file);

/// Throws InputError if the file that holds tx states another sample rate than the echo's.
void require_rate_of_echo(const Container& tx_file, std::optional<double> echo_rate);

}  // namespace gpuproc
