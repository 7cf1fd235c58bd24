#include "ops/pulsed/search/search_options.hpp"

namespace gpuproc {
namespace {

Sequence parse_accelerations(const std::string& text) {
  if (text.find(':') == std::string::npos) return {values::real(text), 0};
  const Sequence all = values::sequence(text, kMostAccelerations);
  return all.count == 1 ? Sequence{all.first, 0} : all;
}

Velocities parse_velocities(const std::string& text) {
  const std::vector<std::string> ends = split(text, ':');
  if (ends.size() != 2) throw UsageError("'{}' is not LO:HI", text);
  const Velocities limits{values::real(ends[0]), values::real(ends[1])};
  if (limits.high <= limits.low) throw UsageError("{} is empty: HI must be more than LO", text);
  return limits;
}

}  // namespace

Json spelling_of(Velocities velocities) {
  return fmt::format("{}:{}", velocities.low, velocities.high);
}

void SearchOptions::declare(OptionTable& table) {
  table.value("coherent", "K", coherent, values::count,
              "Pulses summed coherently in each period; default 1, or one period of a period axis");
  table
      .value("velocities", "LO:HI", velocities, parse_velocities,
             "Velocities to try, in m/s; default: what the decimation passes, within 75 km/s")
      .type = Option::Type::interval;
  table
      .value("accelerations", "A:B:STEP", accelerations, parse_accelerations,
             "Accelerations to try, in m/s^2; default: -200 to 200, as finely as the period needs")
      .spell = [this] {
    if (accelerations && accelerations->count != 1) return spelling_of(*accelerations);
    // Only the default can be one value that stands for a span.
    return accelerations && accelerations->step == 0 ? Json(accelerations->first) : Json();
  };
  // Each is recorded only if it is set, so that a record can be given as options again.
  table
      .flag("range-walk", range_walk,
            "Follow each velocity through the gates; the default, unless --nfft is given")
      .spell = [this] { return range_walk ? Json(true) : Json(); };
  Option& standing =
      table.flag("no-range-walk", no_range_walk, "Search as if no target left its gate");
  standing.spell = [this] { return no_range_walk ? Json(true) : Json(); };
  standing.excludes = {"range-walk"};
  const auto set_decimation = [this](const std::string& text) {
    auto_decimation = lower_case(text) == "auto";
    decimation = auto_decimation ? 1 : values::count(text);
  };
  table.add({"decimate",
             Option::Kind::value,
             "D|auto",
             "Sum D neighbouring products first; auto loses under 1 dB within --velocities",
             set_decimation,
             [this] { return auto_decimation ? Json("auto") : Json(decimation); },
             Option::Type::number,
             {"auto"}});
  table
      .value("nfft", "F", nfft, values::count,
             "Search the grid of one FFT of F points; default: a grid that loses under 2 dB")
      .excludes = {"range-walk"};
  table.value("pfa", "P", pfa, values::chance,
              "Chance of a false alarm at each gate of each period; default 1e-6");
  table.flag("flip-doppler", flip_doppler, "The receiver mirrors the spectrum");
  table.flag("no-conj", no_conjugate, "tx already holds the conjugate");
  table.flag("no-fused", no_fused, "On a GPU, use cuFFT for every length").affects_values = false;
}

}  // namespace gpuproc
