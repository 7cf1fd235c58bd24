#pragma once

#include <cstdint>

#include "core/random.hpp"
#include "kernels/cleaning/weights.hpp"

/// Makes a block of pulses into *frames*, which are the rows of a LagBatch. A frame holds all that
/// makes the products whose first sample lies between one pulse's start and the next one's. Echoes
/// of earlier pulses are part of it, and so are later pulses within the longest lag. Its times
/// count downsampled samples from the pulse's start.
namespace gpuproc {

/// The times that all frames share.
struct FrameTimes {
  Index factor;    ///< The samples that are averaged into one time.
  Range products;  ///< The times at which the first sample of a product may lie.
  /// The times of the transmitted samples whose echoes from the gates can reach those products.
  Range sent;
  Index longest_lag;
  Index farthest;  ///< The delay at which the last gate ends.
  /// A sample's *place* is how long after the last sent sample it was received. This is the first
  /// place that no product has, and it stands for all later ones too.
  Index places;
  Index end;  ///< No frame needs an echo from this time on.

  /// What was sent at these times decides the places of all samples.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range history() const {
    return {-places, std::max(end, sent.end + longest_lag)};
  }

  /// The times that hold any of these samples from a pulse's start.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range touching(Range samples) const {
    const auto time_of = [this](Index sample) {
      return sample / factor - (sample % factor < 0 ? 1 : 0);
    };
    return {time_of(samples.begin), time_of(samples.end - 1) + 1};
  }
};

/// Shifts a frequency to zero. Both are null without a shift.
struct Mixer {
  const Complex64* within;    ///< The turn of each sample of a time, to be conjugated.
  const Complex128* of_time;  ///< The turn at each time of FrameTimes::history().
};

/// What the host needs to know of a frame.
struct FrameFacts {
  std::uint64_t pattern;  ///< A hash that is equal for frames that can be in one PulseGroup.
  int first_time;         ///< The time of the frame's first product, as a PulseGroup has it.
  int end_time;
  double code_kept;  ///< The share of the code's power that downsampling leaves.
};

/// A block's downsampled samples and their places, each (pulses, FrameTimes::end). The place of a
/// sample that is not usable is negative.
struct PlacedSamples {
  View<Complex64, 2> samples;
  View<int, 2> places;
};

struct MakeFramesKernel {
  BlockSamples block;  ///< Each row of the block begins at its pulse's start.
  BlockCodes codes;
  const double* energies;
  FrameTimes times;
  Mixer mixer;
  WatchedPowers watched;
  View<const Index> watched_delays;
  PlacedSamples placed;
  View<Complex64, 2> history;  ///< Scratch, (pulses, FrameTimes::history()).
  // The frames.
  View<Complex64, 2> samples;
  View<int, 2> places;
  View<Complex64, 2> sent;
  FrameFacts* facts;
  Range columns;    ///< The columns of `samples` and `places` that belong to this channel.
  int first_place;  ///< Is added to its places, since each channel has powers of its own.

  [[nodiscard]] Extent cells() const { return {block.values.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return block.values.shape[1] + history.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const bool is_valid = energies[row] > 0;
    const double code_energy = downsample_codes(row, team);
    const Complex64* echo = block.values[row];
    team.each({0, times.end}, [&](Index time) {
      placed.samples[row][time] = is_valid ? mean_at(time, echo, {0, block.values.shape[1]})
                                           : Complex64{kMissing, kMissing};
    });
    team.sync();
    if (watched.powers.data != nullptr) drop_outliers(row, team);
    find_places(row, team);
    team.sync();
    const Range own = is_valid ? times_of_products(block.first_pulse + row) : Range();
    const std::uint64_t pattern = write_frame(row, own, team);
    const Range used = own.empty() ? Range() : shifted(own, -times.products.begin);
    if (!team.leads()) return;
    facts[row] = {pattern + hashed(-1, used.begin) + hashed(-2, used.end),
                  static_cast<int>(used.begin), static_cast<int>(used.end),
                  is_valid ? code_energy * static_cast<double>(times.factor) / energies[row] : 1};
  }

  /// The mean at one time of `values`, which lie at the samples `held` and are zero elsewhere.
  [[nodiscard]] GPUPROC_HOST_DEVICE Complex64 mean_at(Index time, const Complex64* values,
                                                      Range held) const {
    const Index first = time * times.factor;
    if (times.factor == 1 && mixer.within == nullptr) return values[first - held.begin];
    const Range some = intersect(held, {first, first + times.factor});
    Complex128 sum{};
    for (Index i = some.begin; i < some.end; ++i) {
      const Complex64 z = values[i - held.begin];
      sum = sum + widened(mixer.within != nullptr ? z * conj(mixer.within[i - first]) : z);
    }
    if (mixer.within != nullptr) sum = sum * mixer.of_time[time - times.history().begin];
    return narrowed(sum * (1 / static_cast<double>(times.factor)));
  }

  /// Fills the row's history, and returns the energy that the pulse's own code has in it.
  template <class Team>
  GPUPROC_HOST_DEVICE double downsample_codes(Index row, const Team& team) const {
    const Index pulse = block.first_pulse + row;
    const Index tx_offset = block.places.tx_offset;
    const Range all = times.history();
    const BlockSamples::ByDelay out{history[row], all.begin};
    team.each(all, [&](Index time) { put(out[time], {}); });
    team.sync();
    double own_energy = 0;
    const Range delays = shifted({all.begin * times.factor, all.end * times.factor}, -tx_offset);
    codes.for_each_at(
        block.places, pulse, delays, [&](Index sender, const Complex64* code, Index delay) {
          const Range held = shifted({0, codes.length()}, tx_offset + delay);
          const Range some = intersect(all, times.touching(held));
          team.each(some, [&](Index time) { out[time] = out[time] + mean_at(time, code, held); });
          if (sender == pulse) {
            own_energy = team.template sums<1>(
                some, [&](Index time) { return Doubles<1>{power(widened(get(out[time])))}; })[0];
          }
          team.sync();
        });
    return own_energy;
  }

  /// The samples that a window has of a pulse which is an outlier there are not usable.
  template <class Team>
  GPUPROC_HOST_DEVICE void drop_outliers(Index row, const Team& team) const {
    const PulsePlaces& at = block.places;
    const Index pulse = block.first_pulse + row;
    const Range reach{watched_delays[0],
                      watched_delays[watched_delays.size() - 1] + codes.length()};
    const Range senders =
        intersect(watched.pulses(),
                  at.reaching(pulse, shifted({0, block.values.shape[1]}, -at.tx_offset), reach));
    for (Index sender = senders.begin; sender < senders.end; ++sender) {
      const Range code = shifted({0, codes.length()}, at.origin(sender) - at.start(pulse));
      team.each({0, watched_delays.size()}, [&](Index window) {
        if (!watched.is_outlier(sender, window)) return;
        const Range some =
            intersect({0, times.end}, times.touching(shifted(code, watched_delays[window])));
        for (Index time = some.begin; time < some.end; ++time) {
          placed.samples[row][time] = {kMissing, kMissing};
        }
      });
    }
    team.sync();
  }

  /// A sample is not usable while an unknown code may still be scattered from within the gates.
  template <class Team>
  GPUPROC_HOST_DEVICE void find_places(Index row, const Team& team) const {
    constexpr int kNever = -(1 << 30);
    struct Latest {
      int sent;
      int unknown;
    };
    const Range all{times.history().begin, times.end};
    const BlockSamples::ByDelay codes_sent{history[row], all.begin};
    team.scan(
        all, Latest{kNever, kNever},
        [](Latest a, Latest b) {
          return Latest{std::max(a.sent, b.sent), std::max(a.unknown, b.unknown)};
        },
        [&](Index time) {
          const Complex64 x = codes_sent[time];
          const auto now = static_cast<int>(time);
          return Latest{is_zero(x) ? kNever : now, is_finite(x) ? kNever : now};
        },
        [&](Index time, Latest latest) {
          if (time < 0) return;
          const bool is_usable =
              is_finite(placed.samples[row][time]) && time - latest.unknown > times.farthest;
          placed.places[row][time] =
              is_usable ? static_cast<int>(std::min(time - latest.sent, times.places)) : -1;
        });
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Range times_of_products(Index pulse) const {
    const PulsePlaces& at = block.places;
    const Range own = intersect(times.products, {0, at.until_next(pulse).size() / times.factor});
    // What was sent before the recording began is not known.
    return at.is_stream
               ? intersect(own, {times.farthest + 1 - at.start(pulse) / times.factor, kHuge})
               : own;
  }

  /// Returns the hash of the frame's places, and of the times at which anything was sent.
  template <class Team>
  GPUPROC_HOST_DEVICE std::uint64_t write_frame(Index row, Range own, const Team& team) const {
    const auto plus = [](std::uint64_t a, std::uint64_t b) { return a + b; };
    const Range used{own.begin, own.empty() ? own.begin : own.end + times.longest_lag};
    const Index stride = columns.size();
    const std::uint64_t of_places =
        team.reduce(Range{0, stride}, std::uint64_t{0}, plus, [&](Index i) {
          const Index time = times.products.begin + i;
          const int place = time >= used.begin && time < used.end ? placed.places[row][time] : -1;
          places[row][columns.begin + i] = place >= 0 ? first_place + place : -1;
          samples[row][columns.begin + i] = place >= 0 ? placed.samples[row][time] : Complex64{};
          return hashed(i, place);
        });
    const Complex64* first_sent = history[row].data + (times.sent.begin - times.history().begin);
    return of_places + team.reduce(Range{0, sent.shape[1]}, std::uint64_t{0}, plus, [&](Index i) {
      const Complex64 x = finite_or_zero(first_sent[i]);
      sent[row][i] = x;
      return is_zero(x) ? 0 : hashed(stride + i, 0);
    });
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE static std::uint64_t hashed(Index index, Index value) {
    return RandomField::mix(static_cast<std::uint64_t>(index * (Index{1} << 32) + value));
  }
};

/// The power of the samples at one place.
struct PlacePower {
  double sum;
  double count;
};

/// Adds the power of each pulse's own samples to one of several tables, so that teams share none.
struct SumPlacesKernel {
  PlacedSamples placed;
  PulsePlaces pulse_places;
  Index first_pulse;
  Index factor;
  View<PlacePower, 2> tables;

  [[nodiscard]] Extent cells() const { return {tables.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return placed.places.size() / tables.shape[0]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index table, Index /*column*/, const Team& team) const {
    const Range rows = share({0, placed.places.shape[0]}, tables.shape[0], table);
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index end = pulse_places.own_samples(first_pulse + row).size() / factor;
      for (Index time = team.rank; time < end; time += Team::kSize) {
        const int place = placed.places[row][time];
        if (place < 0) continue;
        team.add(tables[table][place].sum, power(widened(placed.samples[row][time])));
        team.add(tables[table][place].count, 1);
      }
    }
  }
};

struct JoinPlacesKernel {
  View<const PlacePower, 2> tables;
  PlacePower* totals;

  [[nodiscard]] Extent cells() const { return {tables.shape[1], 1}; }
  [[nodiscard]] Index cell_work() const { return tables.shape[0]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index place, Index /*column*/, const Team& team) const {
    const Doubles<2> sums = team.template sums<2>({0, tables.shape[0]}, [&](Index table) {
      return Doubles<2>{tables[table][place].sum, tables[table][place].count};
    });
    if (team.leads()) totals[place] = {sums[0], sums[1]};
  }
};

struct ScaleFramesKernel {
  View<Complex64, 2> samples;
  double factor;

  [[nodiscard]] Extent cells() const { return {samples.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return samples.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const View<Complex64> own = samples[row];
    team.each({0, own.size()},
              [&](Index i) { put(own[i], narrowed(widened(get(own[i])) * factor)); });
  }
};

/// Adds to each gate the valid `pulses` that it sees, and that are no outliers anywhere in it.
struct CountKeptKernel {
  WatchedPowers watched;
  /// Each gate's first index among the watched windows, and then the end of the last gate's.
  const Index* first_windows;
  Range pulses;
  const double* energies;
  View<Index> kept;

  [[nodiscard]] Extent cells() const { return {kept.size(), 1}; }
  [[nodiscard]] Index cell_work() const { return pulses.size(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index gate, Index /*column*/, const Team& team) const {
    const int count = team.reduce(
        pulses, 0, [](int a, int b) { return a + b; },
        [&](Index pulse) {
          bool counts =
              energies[pulse - pulses.begin] > 0 && watched.power(pulse, first_windows[gate]) >= 0;
          for (Index window = first_windows[gate]; window < first_windows[gate + 1]; ++window) {
            counts = counts && !watched.is_outlier(pulse, window);
          }
          return counts ? 1 : 0;
        });
    if (team.leads()) kept[gate] += count;
  }
};

}  // namespace gpuproc
