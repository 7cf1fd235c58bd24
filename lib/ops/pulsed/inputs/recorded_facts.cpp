#include "ops/pulsed/inputs/recorded_facts.hpp"

#include <cmath>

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
  if (tunings.size() == 1) {
    return if_frequency(*tunings.begin(), channel, "center_frequencies", "--carrier");
  }
  if (!tunings.empty()) {
    log::warning(
        "{} was retuned during these pulses, between {} and {} Hz, so it has no one carrier; "
        "choose with --start and --end, or pass --carrier",
        channel.string(), *tunings.begin(), *tunings.rbegin());
  }
  return std::nullopt;
}

}  // namespace gpuproc
