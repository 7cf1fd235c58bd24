#include "ops/pulsed/inputs/recorded_facts.hpp"

#include <cmath>
#include <span>

#include "core/log.hpp"
#include "io/digital_rf/metadata.hpp"

namespace gpuproc {
namespace {

/// Files often hold 0 or NaN for a frequency that their writer did not know.
std::optional<double> if_frequency(std::optional<double> hertz, const std::filesystem::path& file,
                                   const char* name, const char* flag) {
  if (!hertz || (std::isfinite(*hertz) && *hertz > 0)) return hertz;
  log::warning("{}: {} is {}, which is no frequency, and is ignored; pass {}", file.string(), name,
               *hertz, flag);
  return std::nullopt;
}

std::optional<double> only_tuning(const std::set<double>& tunings,
                                  const std::filesystem::path& file, const char* name,
                                  const char* ways_to_choose) {
  if (tunings.size() == 1) return if_frequency(*tunings.begin(), file, name, "--carrier");
  if (!tunings.empty()) {
    log::warning(
        "{} was retuned during these pulses, between {} and {} Hz, so it has no one carrier; "
        "choose with {}, or pass --carrier",
        file.string(), *tunings.begin(), *tunings.rbegin(), ways_to_choose);
  }
  return std::nullopt;
}

/// The captures that hold any of `samples`.
std::span<const Capture> captures_of(const SampleLayout& layout, Range samples) {
  const auto after = [&](Index sample) {
    return std::ranges::upper_bound(layout.captures, sample, {}, &Capture::first_sample);
  };
  const auto first = after(samples.begin);
  return {first == layout.captures.begin() ? first : first - 1, after(samples.end - 1)};
}

/// True if `next` does not go on where the samples since `first` end.
bool jumps(const Capture& first, const Capture& next, std::optional<double> sample_rate) {
  const Index samples = next.first_sample - first.first_sample;
  if (first.stream_index && next.stream_index)
    return *next.stream_index - *first.stream_index != samples;
  if (!first.time || !next.time || !sample_rate) return false;
  constexpr double kRounding = 1e-3;  // Many writers give times to the millisecond.
  return std::abs(static_cast<double>(*next.time - *first.time) * 1e-9 -
                  static_cast<double>(samples) / *sample_rate) > kRounding + 1 / *sample_rate;
}

}  // namespace

std::optional<double> stored_frequency(Input& input, const char* name, const char* flag) {
  return if_frequency(input.scalar(name, flag), input.path(), name, flag);
}

std::optional<Index> stored_period(Input& input, Index least) {
  try {
    const std::optional<double> period = input.scalar("ipp", "--ipp");
    if (!period) return std::nullopt;
    if (*period == std::floor(*period) && *period >= static_cast<double>(least) &&
        *period <= 0x1p53) {
      return static_cast<Index>(*period);
    }
    log::warning(
        "{}: ipp is {}, which is no whole number of samples from {} up, and is ignored; pass --ipp",
        input.path().string(), *period, least);
  } catch (const InputError& error) {
    log::warning("without --ipp, the rows are taken to follow without a pause: {}", error.what());
  }
  return std::nullopt;
}

std::optional<double> recorded_carrier(const digital_rf::Signal& signal, Range samples) {
  const std::filesystem::path& channel = signal.channel->path();
  std::set<double> tunings;
  try {
    tunings = digital_rf::centre_frequencies(signal, samples);
  } catch (const Error& error) {
    log::warning("the carrier is not known: {}; pass --carrier", error.what());
  }
  return only_tuning(tunings, channel, "center_frequencies", "--start and --end");
}

std::optional<double> captured_carrier(const SampleLayout& layout, Range samples,
                                       const std::filesystem::path& file) {
  std::set<double> tunings;
  for (const Capture& capture : captures_of(layout, samples)) {
    if (capture.frequency) tunings.insert(*capture.frequency);
  }
  return only_tuning(tunings, file, "core:frequency", "--pulses");
}

std::optional<std::string> captured_epoch(const SampleLayout& layout, Range samples,
                                          std::optional<double> sample_rate,
                                          const std::filesystem::path& file) {
  const std::span<const Capture> captures = captures_of(layout, samples);
  if (captures.empty()) return std::nullopt;
  const Capture& first = captures.front();
  for (const Capture& next : captures) {
    if (!jumps(first, next, sample_rate)) continue;
    log::warning(
        "{}: time jumps at sample {}, where a capture starts, but pulses are counted as if it did "
        "not; choose one capture's pulses with --first and --pulses",
        file.string(), next.first_sample);
    break;
  }
  if (!first.time || !sample_rate) return std::nullopt;
  const long double time = *first.time + 1e9L * (samples.begin - first.first_sample) / *sample_rate;
  if (time < 0 || time > 9e18L) return std::nullopt;
  return digital_rf::Clock{1'000'000'000, 1}.utc(std::llround(time));
}

}  // namespace gpuproc
