#include "ops/pulsed/cleaning/quiet_window.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/pulsed/cleaning/shut_receiver.hpp"
#include "ops/pulsed/cleaning/survey.hpp"
#include "ops/statistics.hpp"

namespace gpuproc {
namespace {

/// The mean power in cells that together are all of a pulse's delays.
class PowerProfile {
 public:
  PowerProfile(const PulseTrain& train, bool has_offset, ThreadPool& pool)
      : delays_(common_delays(train)) {
    constexpr Index kSamplesInCell = 1000;
    constexpr Index kMostCells = 1024;
    Survey survey{.pulses = surveyed_pulses()};
    const Index pulses = std::min(survey.pulses, train.pulse_count);
    const Index wanted = std::max(train.code_length / 4, kSamplesInCell / pulses);
    width_ = std::max(divide_up(delays_.size(), kMostCells), std::min(wanted, delays_.size() / 8));
    for (Index i = 0; i < divide_up(delays_.size(), width_); ++i) {
      survey.cells.push_back(piece(piece(delays_, width_, i), 8 * kKiB, 0));
    }
    const std::vector<Halves> sums = survey.totals(train, pool, [](View<const Complex64> samples) {
      const auto half = [samples](Index which) {
        return sums_in(samples.part(share({0, samples.size()}, 2, which)));
      };
      return has_run_of_zeros(samples) ? Halves() : Halves{half(0), half(1)};
    });
    if (has_offset) offset_ = median_sample(sums);
    take_powers(sums);
  }

  [[nodiscard]] Index size() const { return length_of(powers); }
  [[nodiscard]] Index cells_in(Index samples) const { return divide_up(samples, width_); }
  [[nodiscard]] Range delays_of(Range cells) const {
    return intersect(delays_, shifted({cells.begin * width_, cells.end * width_}, delays_.begin));
  }

  /// True if a window from the pulse's start has this power, as far as the survey can tell.
  [[nodiscard]] bool has_power(double level, Range window, const PulseTrain& train,
                               ThreadPool& pool) const {
    const Survey survey{{shifted(window, delays_.begin)}, surveyed_pulses()};
    const SampleSums sums = survey.totals(train, pool, &sums_in).front();
    return std::abs(std::log(power_of(sums) / level)) <=
           4 * error * std::sqrt(std::max(1.0, samples_in_cell_ / sums.count));
  }

  std::vector<double> powers;  ///< NaN where little is received.
  double error = 0;            ///< The relative error of one of the powers.

 private:
  struct Halves {
    SampleSums early;
    SampleSums late;

    void add(const Halves& other) {
      early.add(other.early);
      late.add(other.late);
    }
  };

  static SampleSums total_of(const Halves& halves) {
    SampleSums total = halves.early;
    total.add(halves.late);
    return total;
  }

  static Complex128 median_sample(const std::vector<Halves>& sums) {
    std::vector<float> real;
    std::vector<float> imaginary;
    for (const Halves& halves : sums) {
      const SampleSums total = total_of(halves);
      real.push_back(static_cast<float>(total.sum.re / total.count));
      imaginary.push_back(static_cast<float>(total.sum.im / total.count));
    }
    return {median_of(real), median_of(imaginary)};
  }

  [[nodiscard]] Index surveyed_pulses() const {
    return std::clamp<Index>(kMiB / delays_.size(), 8, 4096);
  }

  [[nodiscard]] double power_of(const SampleSums& some) const {
    return (some.energy - 2 * (some.sum * conj(offset_)).re) / some.count + power(offset_);
  }

  void take_powers(const std::vector<Halves>& sums) {
    for (const Halves& halves : sums) {
      samples_in_cell_ = std::max(samples_in_cell_, total_of(halves).count);
    }
    std::vector<float> differences;
    for (const Halves& halves : sums) {
      const SampleSums total = total_of(halves);
      powers.push_back(2 * total.count >= samples_in_cell_ && total.energy > 0 ? power_of(total)
                                                                               : NAN);
      differences.push_back(static_cast<float>(
          std::abs(power_of(halves.early) - power_of(halves.late)) / (2 * powers.back())));
    }
    // Filtered noise has fewer independent samples than white noise, which the halves show.
    constexpr double kMedianOfMagnitude = 0.6745;
    const double white = 1 / std::sqrt(samples_in_cell_);
    error = std::fmin(std::fmax(median_of(differences) / kMedianOfMagnitude, white), 6 * white);
  }

  Range delays_;
  Index width_;
  double samples_in_cell_ = 1;
  Complex128 offset_{};
};

/// A receiver that is shut while the pulse is sent, and then recovers, is quieter than noise.
void drop_recovery(PowerProfile& profile, const PulseTrain& train) {
  const Index early = std::min(profile.cells_in(train.places.tx_offset + 2 * train.code_length),
                               profile.size() / 2);
  double lowest_later = NAN;
  for (Index cell = early + 1; cell + 1 < profile.size(); ++cell) {
    lowest_later = std::fmin(lowest_later, profile.powers[cell]);
  }
  for (Index cell = early - 1; cell >= 0; --cell) {
    if (!(profile.powers[cell] < lowest_later / 2)) continue;
    std::fill_n(profile.powers.begin(), cell + 2, NAN);
    return;
  }
}

/// Two neighbours must agree on it, so that no single dip sets it. NaN if nothing is received.
double noise_level(const PowerProfile& profile) {
  const std::vector<double>& powers = profile.powers;
  double lowest = NAN;
  double lowest_alone = NAN;
  for (Index cell = 0; cell < profile.size(); ++cell) {
    lowest_alone = std::fmin(lowest_alone, powers[cell]);
    if (cell == 0 || std::isnan(powers[cell - 1] + powers[cell])) continue;
    lowest = std::fmin(lowest, std::max(powers[cell - 1], powers[cell]));
  }
  if (std::isnan(lowest)) return lowest_alone;
  // The lowest of many lies below their mean.
  double sum = 0;
  double count = 0;
  for (const double value : powers) {
    if (!(std::abs(std::log(value / lowest)) <= 4 * profile.error)) continue;
    sum += value;
    ++count;
  }
  return count > 0 ? sum / count : lowest;
}

Range longest_run_at(double level, const PowerProfile& profile) {
  Range longest;
  Range run;
  for (Index cell = 0; cell < profile.size(); ++cell) {
    const bool is_noise = std::abs(std::log(profile.powers[cell] / level)) <= 4 * profile.error;
    run = {is_noise ? run.begin : cell + 1, cell + 1};
    if (run.size() >= longest.size()) longest = run;
  }
  return longest;
}

/// Scatter that fades out is too weak to show in any one cell, but shows in the ends of a run.
Range without_louder_ends(Range run, Index fewest, const PowerProfile& profile) {
  std::vector<double> before{0};
  for (Index cell = 0; cell < run.end; ++cell) {
    before.push_back(before.back() + (cell < run.begin ? 0 : profile.powers[cell]));
  }
  const auto mean = [&before](Range cells) {
    return (before[cells.end] - before[cells.begin]) / static_cast<double>(cells.size());
  };
  for (Range whole; whole != run;) {
    whole = run;
    double clearest = 3;  // In standard errors.
    for (Index cut = whole.begin + 1; cut < whole.end; ++cut) {
      const Range sides[] = {{whole.begin, cut}, {cut, whole.end}};
      const double excess = std::log(mean(sides[0]) / mean(sides[1]));
      const Range quieter = sides[excess > 0 ? 1 : 0];
      const double weight = static_cast<double>(sides[0].size() * sides[1].size()) /
                            static_cast<double>(whole.size());
      const double clarity = std::abs(excess) * std::sqrt(weight) / profile.error;
      if (quieter.size() < fewest || clarity <= clearest) continue;
      clearest = clarity;
      run = quieter;
    }
  }
  return run;
}

}  // namespace

Range find_quiet_window(const PulseTrain& train, const CleaningOptions& cleaning, Index longest,
                        ThreadPool& pool) {
  const std::optional<Range> given = cleaning.noise_window;
  if (given && given->size() >= train.code_length) return *given;
  PowerProfile profile(train, cleaning.remove_dc, pool);
  drop_recovery(profile, train);
  const double level = noise_level(profile);
  const Range run = longest_run_at(level, profile);
  const Range cells = run.empty()
                          ? Range{0, profile.size()}
                          : without_louder_ends(run, profile.cells_in(train.code_length), profile);
  const Range delays = profile.delays_of(cells);
  if (given && (delays.size() <= given->size() || !profile.has_power(level, *given, train, pool))) {
    return *given;
  }
  // The farthest delays hold the least scatter.
  return shifted({std::max(delays.begin, delays.end - longest), delays.end},
                 train.places.tx_offset);
}

}  // namespace gpuproc
