#include "ops/pulsed/detection/pulse_times.hpp"

#include <cmath>
#include <numeric>

namespace gpuproc {
namespace {

/// How far the start of each of `pulses` lies before a line of this slope through the first.
std::vector<double> leads_of(const PulseTrain& train, Range pulses, double interval) {
  std::vector<double> leads;
  for (Index i = 0; i < pulses.size(); ++i) {
    const Index start = train.time(pulses.begin + i) - train.time(pulses.begin);
    leads.push_back(static_cast<double>(i) * interval - static_cast<double>(start));
  }
  return leads;
}

}  // namespace

double sampled_at(const PulseTrain& train, Index pulse) {
  return train.places.is_stream ? static_cast<double>(train.time(pulse)) : train.exact_time(pulse);
}

std::optional<double> even_interval(const PulseTrain& train, Range pulses, Index length) {
  if (train.period) return train.period->samples();
  if (pulses.size() < 2) return std::nullopt;
  // The slope of least squares is found as a correction, so that whole intervals stay exact.
  const auto first = static_cast<double>(train.time(pulses.begin + 1) - train.time(pulses.begin));
  double products = 0;
  double squares = 0;
  for (Index period = 0; period < divide_up(pulses.size(), length); ++period) {
    const std::vector<double> leads = leads_of(train, piece(pulses, length, period), first);
    for (Index i = 0; i < length_of(leads); ++i) {
      const double from_middle = static_cast<double>(2 * i + 1 - length_of(leads)) / 2;
      products += from_middle * leads[i];
      squares += from_middle * from_middle;
    }
  }
  const double interval = squares > 0 ? first - products / squares : first;
  constexpr double kWidestSpread = 1.25;  // That line need not be the one that was rounded.
  for (Index period = 0; period < divide_up(pulses.size(), length); ++period) {
    const auto [least, most] =
        std::ranges::minmax(leads_of(train, piece(pulses, length, period), interval));
    if (most - least > kWidestSpread) return std::nullopt;
  }
  return interval;
}

std::vector<double> lateness_of(const PulseTrain& train, Range pulses) {
  const PulsePlaces& places = train.places;
  // A code that was cut from a recording is as late as its echo.
  if (!places.is_stream || train.tx_places.is_stream) return {};
  const std::optional<double> interval = even_interval(train, pulses, pulses.size());
  if (!interval || *interval == std::floor(*interval)) return {};
  std::vector<double> leads = leads_of(train, pulses, *interval);
  const double unrounded =
      static_cast<double>(pulses.begin - places.scheduled.begin) * places.fraction +
      places.rounding;
  const double of_first =
      train.period ? unrounded - std::floor(unrounded) - 0.5
                   : -std::reduce(leads.begin(), leads.end()) / static_cast<double>(leads.size());
  for (double& lead : leads) lead += of_first;
  return leads;
}

}  // namespace gpuproc
