#include "io/recorded_facts.hpp"

#include <cmath>
#include <map>
#include <span>
#include <string>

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

/// The seconds in the unit of the dataset that was opened last, if that is a unit of time.
std::optional<double> seconds_per_unit(const Input& input) {
  static const std::map<std::string, double> units{
      {"s", 1},       {"sec", 1},           {"second", 1},
      {"seconds", 1}, {"ms", 1e-3},         {"milliseconds", 1e-3},
      {"us", 1e-6},   {"µs", 1e-6},         {"microseconds", 1e-6},
      {"ns", 1e-9},   {"nanoseconds", 1e-9}};
  const auto& [file, dataset] = input.opened().back();
  const auto unit = units.find(text_in(file->attributes(dataset), "units").value_or(""));
  return unit != units.end() ? std::optional(unit->second) : std::nullopt;
}

}  // namespace

std::optional<double> stored_frequency(Input& input, const char* name, const char* flag) {
  return if_frequency(input.scalar(name, flag), input.path(), name, flag);
}

std::optional<StoredPeriod> stored_period(Input& input, Index least) {
  try {
    const std::size_t opened = input.opened().size();
    const std::optional<double> period = input.scalar("ipp", "--ipp");
    if (!period) return std::nullopt;
    const std::optional<double> unit =
        input.opened().size() > opened ? seconds_per_unit(input) : std::nullopt;
    if (*period > 0 && (unit || *period < 1)) return {{*period * unit.value_or(1), true}};
    if (*period >= static_cast<double>(least) && *period <= 0x1p53) return {{*period, false}};
    log::warning(
        "{}: ipp is {}, which is neither seconds under 1 nor samples from {} up, and is ignored; "
        "pass --ipp",
        input.path().string(), *period, least);
  } catch (const InputError& error) {
    log::warning("without --ipp, the file gives no period: {}", error.what());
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

void require_rate_of_echo(const Container& tx_file, std::optional<double> echo_rate) {
  const std::optional<double> rate = number_in(tx_file.attributes("/"), "sample_rate");
  if (!(rate > 0) || !echo_rate || !(*echo_rate > 0)) return;
  // A WAV file holds only whole numbers.
  if (std::abs(*rate - *echo_rate) <= 1e-6 * *echo_rate || rate == std::round(*echo_rate)) return;
  throw InputError("{} is sampled at {} Hz, but the echo at {} Hz; resample it",
                   tx_file.path().string(), *rate, *echo_rate);
}

}  // namespace gpuproc
