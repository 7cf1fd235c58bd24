#include "ops/pulsed/detection/segments.hpp"

#include <numeric>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/taper.hpp"

namespace gpuproc::detect {
namespace {

/// Returns what their sum was, and makes it 1.
double normalise(std::vector<double>& values) {
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  for (double& value : values) value = total > 0 ? value / total : 1 / real(length_of(values));
  return total;
}

Segments merged_segments(const Segments& fine, Index count,
                         const std::function<Index(Index)>& place_of) {
  Segments coarse;
  coarse.energy = fine.energy;
  coarse.sums.resize(count);
  coarse.shares = coarse.variances = coarse.times = std::vector<double>(count);
  for (Index i = 0; i < fine.size(); ++i) {
    const Index to = place_of(i);
    coarse.sums[to] = coarse.sums[to] + fine.sums[i];
    coarse.shares[to] += fine.shares[i];
    coarse.variances[to] += fine.variances[i];
    coarse.times[to] += fine.times[i] * real(count) / real(fine.size());
  }
  return coarse;
}

}  // namespace

Segments::Segments(Residual& residual, const Echo& echo, Index each)
    : per_pulse(std::min(each, residual.period.length)) {
  const Period& period = residual.period;
  const Index length = period.length;
  sums.resize(period.pulses() * per_pulse);
  shares = times = std::vector<double>(sums.size());
  const Index skirt = echo.skirt();
  const auto cut = [&](Index pulse, const Replicas::Replica& replica, const Residual::Row& row) {
    const Range all{0, length_of(replica.samples)};
    for (const Range run : row.unusable) {
      const Range lost = intersect(all, shifted(run, -replica.first));
      if (!lost.empty()) std::fill_n(&replica.samples[lost.begin], lost.size(), Complex64{});
    }
    for (Index i = 0, at = pulse * per_pulse; i < per_pulse; ++i, ++at) {
      const Range code{i * length / per_pulse, (i + 1) * length / per_pulse};
      const Range part{i == 0 ? 0 : skirt + code.begin,
                       i + 1 == per_pulse ? all.end : skirt + code.end};
      const Complex64* own = &replica.samples[part.begin];
      sums[at] =
          inner_product(row.at(replica.first + part.begin), own, part.size()) * conj(replica.phase);
      shares[at] = inner_product(own, own, part.size()).re;
      times[at] = period.times[pulse] + real(code.begin + code.end - length) / 2;
    }
  };
  residual.for_each_piece(echo.track.samples(period, skirt), [&](const Residual::Rows& rows) {
    Replicas replicas(period, echo);
    for (Index pulse = rows.pulses.begin; pulse < rows.pulses.end; ++pulse)
      cut(pulse, replicas.of(pulse), rows[pulse]);
  });
  energy = normalise(shares);
  variances = shares;
  for (Complex128& sum : sums) sum = sum * (energy > 0 ? 1 / std::sqrt(energy) : 0);
}

Complex128 Segments::total() const {
  return std::accumulate(sums.begin(), sums.end(), Complex128{});
}

void Segments::turn(double by_frequency, double by_chirp) {
  for (Index i = 0; i < size(); ++i)
    sums[i] = sums[i] * turned((by_chirp * times[i] - by_frequency) * times[i]);
}

Segments Segments::by_pulse() const {
  return merged_segments(*this, size() / per_pulse, [this](Index i) { return i / per_pulse; });
}

Segments Segments::by_place() const {
  return merged_segments(*this, per_pulse, [this](Index i) { return i % per_pulse; });
}

Segments Segments::tapered(const Period& period, const Track& track) const {
  if (!period.is_tapered()) return *this;
  // What a map's compressed pulses hold, and what a target of amplitude 1 would leave in them.
  std::vector<Complex128> received;
  std::vector<Complex128> expected;
  for (Index pulse = 0; pulse < size(); ++pulse) {
    const Complex128 factor =
        turned(track.turns(times[pulse])) * (1 / std::sqrt(period.energies[pulse]));
    received.push_back(sums[pulse] * factor);
    expected.push_back(factor * shares[pulse]);
  }
  Complex128 mean{};
  if (period.taper.less_mean) {
    // The target's own part of the mean stays, so that it remains a pure tone.
    const PulseWeights weights(period, track);
    Complex128 amplitude{};
    for (Index i = 0; i < size(); ++i) amplitude = amplitude + sums[i] * weights.values[i];
    for (Index i = 0; i < size(); ++i)
      mean = mean + (received[i] - expected[i] * amplitude) * (1 / real(size()));
  }

  const std::vector<double> taps = canceller_taps(period.taper.taps);
  Segments outputs;
  outputs.energy = energy;
  for (Index first = 0; first + length_of(taps) <= size(); ++first) {
    const double weight = period.taper.weights[period.numbers[first] - period.scheduled.begin];
    Complex128 value{};
    Complex128 model{};
    for (Index k = 0; k < length_of(taps); ++k) {
      value = value + (received[first + k] - mean) * taps[k];
      model = model + expected[first + k] * taps[k];
    }
    const double height = std::sqrt(power(model));
    outputs.sums.push_back(height > 0 ? value * conj(model) * (weight / height) : Complex128{});
    outputs.shares.push_back(weight * height);
    outputs.variances.push_back(weight * weight);
    outputs.times.push_back((times[first] + times[first + length_of(taps) - 1]) / 2);
  }
  const double gain = normalise(outputs.shares);
  normalise(outputs.variances);
  for (Complex128& sum : outputs.sums) sum = sum * (gain > 0 ? 1 / gain : 0);
  return outputs;
}

}  // namespace gpuproc::detect
