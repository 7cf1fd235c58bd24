#include "ops/pulsed/inputs/gate_runs.hpp"

#include <cmath>

#include "core/log.hpp"

namespace gpuproc {
namespace {

bool ends_in_km(const std::string& text) { return lower_case(text).ends_with("km"); }

std::string without_km(const std::string& text) {
  return text.substr(0, text.size() - (ends_in_km(text) ? 2 : 0));
}

}  // namespace

bool GateRuns::are_typed(const std::string& text) {
  if (text.find_first_of("/[") != std::string::npos) return false;
  if (text.find(':') != std::string::npos) return true;
  // A lone number may be the name of a dataset.
  const std::vector<std::string> runs = split(text, ',');
  return (runs.size() > 1 || ends_in_km(text)) && parse_real(without_km(runs.front()));
}

GateRuns::GateRuns(const std::string& text) : in_kilometres_(ends_in_km(text)) {
  for (std::string run : split(text, ',')) {
    std::erase(run, ' ');
    if (ends_in_km(run) && !in_kilometres_) {
      throw UsageError(About{"ranges"}, "in {}, km goes at the end, and holds for all runs", text);
    }
    run = without_km(run);
    runs_.push_back(run.find(':') == std::string::npos ? Sequence{values::real(run)}
                                                       : values::sequence(run, kMostGates));
    count_ += runs_.back().count;
  }
  if (count_ > kMostGates) {
    throw UsageError(About{"ranges"}, "that is {} gates; the limit is {}", count_, kMostGates);
  }
}

std::string GateRuns::text() const {
  std::vector<std::string> runs;
  runs.reserve(runs_.size());
  for (const Sequence& run : runs_) runs.push_back(std::get<std::string>(spelling_of(run).value()));
  return join(runs, ",") + (in_kilometres_ ? "km" : "");
}

std::vector<double> GateRuns::numbers() const {
  std::vector<double> all = runs_.front().numbers();
  for (auto run = runs_.begin() + 1; run != runs_.end(); ++run) {
    for (Index i = 0; i < run->count; ++i) all.push_back((*run)[i]);
  }
  return all;
}

Gates GateRuns::in_units_of(double samples) const {
  return make_gates(numbers(), samples, "--ranges " + text());
}

Gates GateRuns::at_sample_rate(double hertz, double offset) const {
  const double per_sample = kSpeedOfLight / (2000 * hertz);
  std::vector<double> delays = numbers();
  for (double& delay : delays)
    delay = std::round((delay - offset / 1000) / per_sample) + 0.0;  // No -0.
  if (std::ranges::min(delays) < 0) {
    throw InputError("--ranges {} starts before {} km, the --range-offset", text(), offset / 1000);
  }
  const auto repeats = std::ranges::unique(delays);
  if (!repeats.empty()) {
    log::info(
        "--ranges {}: a sample is {:.4g} km, so {} gates repeat the one before and are left out",
        text(), per_sample, repeats.size());
  }
  delays.erase(repeats.begin(), repeats.end());
  return make_gates(std::move(delays), 1, "--ranges " + text());
}

}  // namespace gpuproc
