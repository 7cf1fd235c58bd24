#pragma once

#include <cmath>

#include "core/view.hpp"
#include "kernels/common/team.hpp"
#include "kernels/lags/products.hpp"

/// The variances of least squares hold only if all products have independent errors. Behind a
/// narrow filter, or in strong scatter, those of one pulse do not. But pulses stay independent, so
/// the error of a solution is the sum of each pulse's *influence*: the solution that its residuals
/// alone would give. These kernels find the influences of a sample of a period's pulses, and scale
/// the variances to match them.
namespace gpuproc {

/// Copies some frames, so that they outlast their step.
struct KeepFramesKernel {
  View<const int> rows;
  View<const Complex64, 2> samples;
  View<const int, 2> places;
  View<const Complex64, 2> sent;
  View<Complex64, 2> kept_samples;  ///< It has a row for each of `rows`, as have the next two.
  View<int, 2> kept_places;
  View<Complex64, 2> kept_sent;

  [[nodiscard]] Extent cells() const { return {rows.size(), 1}; }
  [[nodiscard]] Index cell_work() const { return samples.shape[1] + sent.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const Index from = rows[row];
    team.each({0, samples.shape[1]}, [&](Index i) {
      kept_samples[row][i] = samples[from][i];
      kept_places[row][i] = places[from][i];
    });
    team.each({0, sent.shape[1]}, [&](Index i) { kept_sent[row][i] = sent[from][i]; });
  }
};

/// Sums over the influences that some pulses have on one unknown.
struct InfluenceSums {
  Complex128 sum;
  double energy;
  double information;  ///< What the pulses add to the unknown's diagonal of the normal matrix.
  double squared_information;

  GPUPROC_HOST_DEVICE void inform(double of_pulse) {
    information += of_pulse;
    squared_information += of_pulse * of_pulse;
  }
};

/// The frames that each lag takes. The device may ask for a second, larger sample.
struct InfluenceSample {
  int frames;
  const int* is_wanted = nullptr;  ///< If this is set and holds 0, the sample is not taken.

  [[nodiscard]] GPUPROC_HOST_DEVICE bool is_taken() const {
    return is_wanted == nullptr || *is_wanted != 0;
  }
};

/// Sums the influences of each lag's sample. Neighbouring lags take different frames, so that their
/// estimates are independent. A cell is one lag's *lane*, which takes some of them in turn.
struct SumInfluencesKernel {
  /// The batch of this kernel holds the kept frames, each with a group whose pulses run from 0 to
  /// 1. Its scratch has room for as many pulses as there are lanes.
  AddProductsKernel frames;
  InfluenceSample sample;
  Complex128* factors;
  View<const LagUnknown, 2> unknowns;  ///< (lags, gates + 1)
  View<Complex64, 3> residuals;        ///< Scratch, (lags, lanes, times).
  View<Complex128, 3> influences;      ///< Scratch, (lags, lanes, gates + 1).
  View<InfluenceSums, 3> sums;         ///< Has the shape of `influences`.

  [[nodiscard]] Extent cells() const { return {sums.shape[0], sums.shape[1]}; }
  /// A cell takes many short steps, of a band's width each, so a large team would mostly wait.
  [[nodiscard]] Index cell_work() const { return Index{8} * frames.grid.widest_band; }
  [[nodiscard]] Index cell_steps() const { return frames.grid.gates; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index lag, Index lane, const Team& team) const {
    if (!sample.is_taken()) return;
    const Range all{0, unknowns.shape[1]};
    const View<InfluenceSums> own = sums[lag][lane];
    const View<Complex128> influence = influences[lag][lane];
    team.each(all, [&](Index i) { own[i] = {}; });
    for (Index turn = lane; turn < sample.frames; turn += sums.shape[1]) {
      const AddProductsKernel job =
          only(lag, lane, (lag * sample.frames + turn) % frames.batch.pulses);
      find_residuals(job, unknowns[lag], residuals[lag][lane], team);
      project(job, residuals[lag][lane], influence, own, team);
      const Lag shape = frames.grid.lags[lag];
      substitute({factors + shape.offset, frames.grid.gates, shape.width}, influence, team);
      team.each(all, [&](Index i) {
        own[i].sum = own[i].sum + influence[i];
        own[i].energy += power(influence[i]);
      });
    }
  }

  /// A job of one frame and one lag, in the lane's own scratch.
  [[nodiscard]] GPUPROC_HOST_DEVICE AddProductsKernel only(Index lag, Index lane,
                                                           Index frame) const {
    AddProductsKernel job = frames;
    const LagGrid& grid = frames.grid;
    job.grid.lags += lag;
    job.grid.lag_count = 1;
    job.batch.samples += frame * grid.sample_stride();
    job.batch.places += frame * grid.sample_stride();
    job.batch.sent += frame * grid.sent_stride();
    job.batch.groups += frame;
    job.batch.order = &job.batch.groups->begin;  // A zero in the device's memory.
    const Index cell = lag * sums.shape[1] + lane;
    job.scratch.lit_before += cell * (grid.sent_times + 1);
    job.scratch.runs += cell;
    job.scratch.weights += cell * grid.times;
    job.scratch.running += cell * (grid.most_lit + 1);
    return job;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE static Complex128 ambiguity(const AddProductsKernel& job,
                                                                const lags::Pattern& pattern,
                                                                Index time, Index gate) {
    const Complex128* running = job.scratch.running;
    return running[pattern.lit_beyond(static_cast<int>(time), pattern.edges[gate])] -
           running[pattern.lit_beyond(static_cast<int>(time), pattern.edges[gate + 1])];
  }

  /// What the solution leaves of each product, times its weight.
  template <class Team>
  GPUPROC_HOST_DEVICE static void find_residuals(const AddProductsKernel& job,
                                                 View<const LagUnknown> solution,
                                                 View<Complex64> residual, const Team& team) {
    if (team.leads()) {
      lags::FindLitTimes{job}(0, 0);
      lags::SumCodeProducts{job}(0, 0);
    }
    team.sync();
    const lags::Pattern pattern(job, 0, 0);
    const Range times{pattern.group.first_time, pattern.group.end_time};
    const Complex64* z = job.batch.samples;
    const Complex64 background = narrowed(solution[job.grid.gates].value);
    team.each(times, [&](Index time) {
      lags::WeighProducts{job}(0, time);
      residual[time] = conj(z[time]) * z[time + job.grid.later(0)] - background;
    });
    for (Index gate = 0; gate < job.grid.gates; ++gate) {
      team.sync();
      const Complex128 value = solution[gate].value;
      pattern.for_each_stretch(
          gate, pattern.group.first_time, pattern.group.end_time, [&](int from, int to) {
            team.each({from, to}, [&](Index time) {
              residual[time] =
                  residual[time] - narrowed(value * ambiguity(job, pattern, time, gate));
            });
          });
    }
    team.sync();
    team.each(times, [&](Index time) { residual[time] = residual[time] * pattern.weights[time]; });
    team.sync();
  }

  /// Finds the right side that the residuals make, and adds the frame's information to `own`.
  template <class Team>
  GPUPROC_HOST_DEVICE static void project(const AddProductsKernel& job,
                                          View<const Complex64> residual, View<Complex128> side,
                                          View<InfluenceSums> own, const Team& team) {
    const lags::Pattern pattern(job, 0, 0);
    const PulseGroup& group = pattern.group;
    team.each({0, job.grid.gates}, [&](Index gate) {
      Complex128 sum{};
      double information = 0;
      pattern.for_each_stretch(gate, group.first_time, group.end_time, [&](int from, int to) {
        for (int time = from; time < to; ++time) {
          const Complex128 share = ambiguity(job, pattern, time, gate);
          sum = sum + conj(share) * widened(residual[time]);
          information += power(share) * pattern.weights[time];
        }
      });
      side[gate] = sum;
      own[gate].inform(information);
    });
    const Doubles<3> all = team.template sums<3>({group.first_time, group.end_time}, [&](Index t) {
      return Doubles<3>{residual[t].re, residual[t].im, pattern.weights[t]};
    });
    if (team.leads()) {
      side[job.grid.gates] = {all[0], all[1]};
      own[job.grid.gates].inform(all[2]);
    }
    team.sync();
  }

  /// Replaces a right side by its solution. `q` has been eliminated.
  template <class Team>
  GPUPROC_HOST_DEVICE static void substitute(const BandSystem& q, View<Complex128> x,
                                             const Team& team) {
    for (Index i = 0; i < q.size; ++i) {
      const Complex128* row = q.row(i);
      const Complex128 factor = x[i] * -q.inverse_pivot(i);
      team.each({1, q.band_of(i)},
                [&](Index k) { x[i + k] = plus_product(x[i + k], conj(row[k]), factor); });
      if (team.leads()) x[q.size] = plus_product(x[q.size], conj(q.border(i)), factor);
      team.sync();
    }
    if (team.leads()) x[q.size] = x[q.size] * q.inverse_pivot(q.size);
    team.sync();
    for (Index i = q.size - 1; i >= 0; --i) {
      const Complex128* row = q.row(i);
      const Doubles<2> later = team.template sums<2>({1, q.band_of(i)}, [&](Index k) {
        const Complex128 term = row[k] * x[i + k];
        return Doubles<2>{term.re, term.im};
      });
      if (team.leads()) {
        x[i] =
            (x[i] - Complex128{later[0], later[1]} - q.border(i) * x[q.size]) * q.inverse_pivot(i);
      }
      team.sync();
    }
  }
};

/// Sets each unknown's LagUnknown::excess from its lag's sample alone, unless few of those pulses
/// see the unknown.
struct JoinInfluencesKernel {
  View<const InfluenceSums, 3> sums;
  InfluenceSample taken;
  /// Decoding does not fit the products, so its influences share a part that is no error.
  bool centres;
  View<LagUnknown, 2> unknowns;

  [[nodiscard]] Extent cells() const { return {sums.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return sums.stride(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index lag, Index /*column*/, const Team& team) const {
    if (!taken.is_taken()) return;
    const double sample = taken.frames;
    team.each({0, sums.shape[2]}, [&](Index i) {
      InfluenceSums all{};
      for (Index lane = 0; lane < sums.shape[1]; ++lane) {
        const InfluenceSums& more = sums[lag][lane][i];
        all = {all.sum + more.sum, all.energy + more.energy, all.information + more.information,
               all.squared_information + more.squared_information};
      }
      LagUnknown& unknown = unknowns[lag][i];
      // The fit takes each pulse's own share of the information out of its errors.
      const double fitted = all.squared_information / all.information / unknown.information;
      const double energy = centres ? (all.energy - power(all.sum) / sample) * sample / (sample - 1)
                                    : all.energy / (1 - fitted);
      const double seeing = all.information * all.information / all.squared_information;
      unknown.excess = 5 * seeing > sample && fitted < 0.5
                           ? energy / (unknown.variance * all.information / unknown.information)
                           : -1;
    });
  }
};

/// Finds out whether any gate's excess stands out from its neighbours', as that of a thin layer
/// does. Such a gate cannot borrow their influences, and needs a larger sample of its own.
struct FindLoneExcessKernel {
  View<const LagUnknown, 2> unknowns;
  Index gates;
  double sample;
  int* is_found;

  [[nodiscard]] Extent cells() const { return {1, 1}; }
  [[nodiscard]] Index cell_work() const { return 8 * unknowns.size(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index /*row*/, Index /*column*/, const Team& team) const {
    constexpr Index kReach = 3;
    const int count = team.reduce(
        Range{0, gates}, 0, [](int a, int b) { return a + b; },
        [&](Index gate) {
          // Element 0 is for the neighbours and 1 for the gate itself, as in `counts`.
          Doubles<2> sums{};
          Doubles<2> counts{};
          const Range near = intersect({0, gates}, {gate - kReach, gate + kReach + 1});
          for (Index lag = 0; lag < unknowns.shape[0]; ++lag) {
            for (Index other = near.begin; other < near.end; ++other) {
              const double excess = unknowns[lag][other].excess;
              sums[other == gate ? 1 : 0] += excess >= 0 ? excess : 0;
              counts[other == gate ? 1 : 0] += excess >= 0 ? 1 : 0;
            }
          }
          const double limit = 1 + 5 * ::sqrt(2 / (sample * counts[1]));
          return sums[1] / counts[1] > limit * sums[0] / counts[0] ? 1 : 0;
        });
    if (team.leads()) *is_found = count;
  }
};

/// Multiplies each variance by the mean excess of the neighbouring lags and gates.
struct ScaleVariancesKernel {
  View<const LagUnknown, 2> unknowns;
  int first_sample;
  InfluenceSample second;
  Index lag_reach;
  Index gate_reach;
  View<float, 2> variance;  ///< (the gates that are shown, lags)
  float* background_variance;

  [[nodiscard]] Extent cells() const { return {unknowns.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return variance.shape[0] * 8 * (gate_reach + 1); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index lag, Index /*column*/, const Team& team) const {
    const Range gates{0, variance.shape[0]};
    team.each(gates, [&](Index gate) { variance[gate][lag] *= factor_for(lag, gate, gates); });
    const Range border{unknowns.shape[1] - 1, unknowns.shape[1]};
    if (team.leads()) background_variance[lag] *= factor_for(lag, border.begin, border);
  }

  struct Estimate {
    double mean;
    double error;  ///< Relative to the mean.
  };

  [[nodiscard]] GPUPROC_HOST_DEVICE Estimate pooled(Index lag, Range gates) const {
    const Range some = intersect({0, unknowns.shape[0]}, {lag - lag_reach, lag + lag_reach + 1});
    double sum = 0;
    double count = 0;
    for (Index row = some.begin; row < some.end; ++row) {
      for (Index gate = gates.begin; gate < gates.end; ++gate) {
        const double excess = unknowns[row][gate].excess;
        sum += excess >= 0 ? excess : 0;
        count += excess >= 0 ? 1 : 0;
      }
    }
    // Influences have longer tails than noise has, and neighbouring gates share half of theirs.
    const double sample = second.is_taken() ? second.frames : first_sample;
    const auto width = static_cast<double>(gates.size());
    return {sum / count, ::sqrt(2 / (sample * count * (width + 1) / (2 * width)))};
  }

  /// It takes in more gates only while they agree, so that a thin layer keeps its own excess.
  [[nodiscard]] GPUPROC_HOST_DEVICE float factor_for(Index lag, Index gate, Range all) const {
    Estimate found = pooled(lag, {gate, gate + 1});
    if (!(found.mean > 0)) return 1;
    double lowest = 0;
    double highest = HUGE_VAL;
    for (Index reach = 1; reach <= gate_reach; reach = 2 * reach + 1) {
      lowest = ::fmax(lowest, found.mean / (1 + 2.5 * found.error));
      highest = ::fmin(highest, found.mean * (1 + 5 * found.error));
      const Estimate wider = pooled(lag, intersect(all, {gate - reach, gate + reach + 1}));
      if (wider.mean < lowest || wider.mean > highest) break;
      found = wider;
    }
    // An excess that is within its own error is drawn back to none.
    const double distance = ::log(found.mean);
    const double trust = ::fmax(0.0, 1 - found.error * found.error / (distance * distance));
    return static_cast<float>(::exp(distance * trust));
  }
};

}  // namespace gpuproc
