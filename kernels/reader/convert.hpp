#pragma once

#include "core/encoding.hpp"
#include "kernels/reader/block.hpp"
#include "kernels/reader/channel_term.hpp"

namespace gpuproc {

/// Consecutive pulses that were read together.
struct StoredPiece {
  Index first_pulse;
  Index pulses;
  Index offset;  ///< The offset of the piece's first element.
  Index start;   ///< The position of its first pulse.
  Index extent;  ///< In a stream, the positions from there to its last pulse's.
};

/// Samples in the type and the order in which their file stores them. Each piece holds one
/// rectangle for each *span* of delays. A rectangle has rows, channels and delays, in the order of
/// `nesting`. That of a stream has one row, which runs on from its first pulse to its last.
///
/// An array that is on the device already is read where it is. A piece's offset is then that of its
/// first pulse's delay 0.
struct StoredSamples {
  const std::byte* values;
  Scalar scalar;
  bool is_complex;
  /// The order in which rows (0), channels (1) and delays (2) are stored, the slowest first.
  std::array<int, 3> nesting;
  Range channels;
  View<const StoredPiece> pieces;
  /// In such an array, the elements from one row, channel and sample to the next.
  struct InPlace {
    Index row_step;
    Index channel_step;
    Index sample_step;
  };
  bool is_in_place = false;
  InPlace in_place{};

  /// The element of a tile's span, and the elements from each of its samples to the next.
  struct Place {
    Index first;
    Index step;
  };
  [[nodiscard]] GPUPROC_HOST_DEVICE Place place_of(const PulsePlaces& places, Index pulse,
                                                   Index channel, const Tile& tile) const {
    Index low = 0;
    for (Index high = pieces.size() - 1; low < high;) {
      const Index middle = (low + high + 1) / 2;
      if (pieces[middle].first_pulse <= pulse) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    const StoredPiece own = pieces[low];
    if (is_in_place) {
      const Index to_pulse = places.is_stream
                                 ? (places.start(pulse) - own.start) * in_place.sample_step
                                 : (pulse - own.first_pulse) * in_place.row_step;
      return {own.offset + to_pulse + channel * in_place.channel_step +
                  tile.span_delay * in_place.sample_step,
              in_place.sample_step};
    }
    const Index rows = places.is_stream ? 1 : own.pulses;
    const auto step_of = [&](int axis) {
      const auto size_of_axis = [&](int which) {
        return which == 0 ? rows : which == 1 ? channels.size() : tile.span_length + own.extent;
      };
      if (nesting[2] == axis) return Index{1};
      return size_of_axis(nesting[2]) * (nesting[1] == axis ? 1 : size_of_axis(nesting[1]));
    };
    const Index to_pulse = places.is_stream ? (places.start(pulse) - own.start) * step_of(2)
                                            : (pulse - own.first_pulse) * step_of(0);
    const Index rectangle = own.offset + rows * channels.size() * tile.span_column;
    return {rectangle + to_pulse + (channel - channels.begin) * step_of(1), step_of(2)};
  }
};

/// What ConvertKernel saw among a pulse's usable samples in the gates.
enum Sighting : unsigned { kSawSignal = 1, kSawNonFinite = 2 };

/// Makes a block's samples from the stored ones. Those that are not usable become NaN.
struct ConvertKernel {
  StoredSamples stored;
  BlockSamples block;
  /// Only samples in these windows of any pulse are usable, if there are windows. They count from
  /// the pulse's start, and one that ends at kHuge ends at the next pulse.
  View<const Range> rx_windows;
  View<const Complex64, 2> mask;  ///< If set, a sample is usable only where this is not 0 or NaN.
  /// This many samples from the origin of every pulse hold the transmission, and are not usable.
  Index transmitted = 0;
  ChannelTerm only_term;
  /// If set, in its place: (channel, term). The samples of each further channel follow the block's.
  View<const ChannelTerm, 2> terms{nullptr, {1, 1}};
  unsigned* sightings = nullptr;  ///< If set, bits of Sighting are added for each pulse.

  [[nodiscard]] Extent cells() const {
    return {terms.shape[0] * block.values.shape[0], block.tiles.size()};
  }
  [[nodiscard]] Index cell_work() const { return block.tile_work(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index tile_number, const Team& team) const {
    const PulsePlaces& places = block.places;
    const Tile tile = block.tiles[tile_number];
    const Index pulse = block.first_pulse + own_row(row);
    const Range recorded =
        intersect(tile.delays(), shifted(places.recorded_with(pulse), -places.origin(pulse)));
    const auto out = block.by_delay(row, tile);
    const auto blank = [&](Range delays) {
      team.each(delays, [&](Index delay) { put(out[delay], {kMissing, kMissing}); });
    };
    if (rx_windows.size() > 0 || recorded != tile.delays()) blank(tile.delays());
    unsigned seen = 0;
    for_each_usable(pulse, recorded, [&](Range delays) {
      while (!delays.empty()) {
        const Range sent = first_transmission(pulse, delays);
        team.sync();
        if (delays.begin < sent.begin) seen |= convert(row, tile, {delays.begin, sent.begin}, team);
        blank(sent);
        delays.begin = sent.end;
      }
    });
    // A pulse that the end of the recording cuts off is judged by all that there is of it.
    const bool counts = tile.in_gates || places.start(pulse) + places.reach > places.samples;
    if (sightings != nullptr && counts && team.leads())
      team.set_bits(sightings[pulse - block.first_pulse], seen);
  }

  /// A row of the kernel counts through all channels.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index channel_of(Index row) const {
    return terms.shape[0] == 1 ? 0 : row / block.values.shape[0];
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index own_row(Index row) const {
    return row - channel_of(row) * block.values.shape[0];
  }

  /// The first run of `delays` that holds the transmitter; empty and at their end if none does.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range first_transmission(Index pulse, Range delays) const {
    const PulsePlaces& places = block.places;
    const Range none{delays.end, delays.end};
    if (transmitted == 0) return none;
    const Range senders = places.reaching(pulse, delays, {0, transmitted});
    if (senders.empty()) return none;
    const Range sent = intersect(
        delays, shifted({0, transmitted}, places.start(senders.begin) - places.start(pulse)));
    return sent.empty() ? none : sent;
  }

  /// Calls visit(range) for ranges that together are the usable ones of `delays`. They may overlap.
  template <class Visit>
  GPUPROC_HOST_DEVICE void for_each_usable(Index pulse, Range delays, const Visit& visit) const {
    const PulsePlaces& places = block.places;
    const Index origin = places.origin(pulse);
    const Range positions = shifted(delays, origin);
    for (Index i = 0; i < std::max<Index>(rx_windows.size(), 1) && !delays.empty(); ++i) {
      const bool is_whole = rx_windows.size() == 0;
      const Range window = is_whole ? shifted(positions, -places.start(pulse)) : rx_windows[i];
      Range owners{pulse, pulse + 1};
      if (places.is_stream && !is_whole) {
        // The last window that opens before these delays is the one that reaches farthest.
        owners =
            intersect(places.scheduled, {places.first_from(positions.begin - window.begin + 1) - 1,
                                         places.first_from(positions.end - window.begin)});
      }
      for (Index owner = owners.begin; owner < owners.end; ++owner) {
        Range usable = intersect(positions, shifted(window, places.start(owner)));
        if (window.end == kHuge) usable = intersect(usable, places.until_next(owner));
        if (!usable.empty()) visit(shifted(usable, -origin));
      }
    }
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE static unsigned sighting_of(Complex64 z) {
    const unsigned if_finite = is_zero(z) ? 0U : unsigned{kSawSignal};
    return is_finite(z) ? if_finite : unsigned{kSawNonFinite};
  }

  template <class Team, class Value>
  GPUPROC_HOST_DEVICE static unsigned look_at(Range range, const Team& team, const Value& value) {
    return team.reduce(
        range, 0U, [](unsigned a, unsigned b) { return a | b; },
        [&](Index i) { return sighting_of(value(i)); });
  }

  template <class Team>
  GPUPROC_HOST_DEVICE unsigned convert(Index row, const Tile& tile, Range delays,
                                       const Team& team) const {
    const ChannelTerm* own = terms.data != nullptr ? terms[channel_of(row)].data : &only_term;
    const auto place_of = [&](ChannelTerm term) {
      const StoredSamples::Place span =
          stored.place_of(block.places, block.first_pulse + own_row(row), term.stored, tile);
      return StoredSamples::Place{span.first + (delays.begin - tile.span_delay) * span.step,
                                  span.step};
    };
    const Index column = tile.column + delays.begin - tile.delay;
    const View<Complex64> out = block.values[row].part({column, column + delays.size()});
    const Range all{0, out.size()};
    unsigned seen = with_stored_type(
        [&](auto part) { return decode_as<decltype(part)>(place_of(*own), out, team); });
    if (const Complex64 gain = own->weight; gain.re != 1 || gain.im != 0) {
      team.each(all, [&](Index i) { put(out[i], get(out[i]) * gain); });
    }
    for (Index i = 1; i < terms.shape[1]; ++i) {
      seen |= with_stored_type([&](auto part) {
        return add_as<decltype(part)>(place_of(own[i]), own[i].weight, out, team);
      });
    }
    if (mask.data != nullptr) {
      const Complex64* flags = mask[own_row(row)].data + column;
      seen = look_at(all, team, [&](Index i) {
        const bool is_set = ::fabsf(flags[i].re) > 0;
        const Complex64 z = get(out[i]);
        put(out[i], kept_if(is_set, z, kMissing));
        return kept_if(is_set, z);
      });
    }
    return seen;
  }

  /// Returns work(a value of the stored type).
  template <class Work>
  GPUPROC_HOST_DEVICE unsigned with_stored_type(const Work& work) const {
    switch (stored.scalar) {
      case Scalar::int8:
        return work(std::int8_t{});
      case Scalar::uint8:
        return work(std::uint8_t{});
      case Scalar::int16:
        return work(std::int16_t{});
      case Scalar::uint16:
        return work(std::uint16_t{});
      case Scalar::int32:
        return work(std::int32_t{});
      case Scalar::float64:
        return work(double{});
      default:
        return work(float{});
    }
  }

  template <class Part, class Team>
  GPUPROC_HOST_DEVICE unsigned add_as(StoredSamples::Place from, Complex64 weight,
                                      View<Complex64> out, const Team& team) const {
    const Index last = stored.is_complex ? 1 : 0;
    const Part* parts = reinterpret_cast<const Part*>(stored.values) + from.first * (last + 1);
    const Index step = from.step * (last + 1);
    return look_at({0, out.size()}, team, [&](Index i) {
      const Complex64 z{static_cast<float>(parts[i * step]),
                        static_cast<float>(parts[i * step + last]) * static_cast<float>(last)};
      put(out[i], get(out[i]) + z * weight);
      return z;
    });
  }

  template <class Part, class Team>
  GPUPROC_HOST_DEVICE unsigned decode_as(StoredSamples::Place from, View<Complex64> out,
                                         const Team& team) const {
    const auto as_sample = [](Part re, Part im) {
      return Complex64{static_cast<float>(re), static_cast<float>(im)};
    };
    if (!stored.is_complex) {
      const Part* real = reinterpret_cast<const Part*>(stored.values) + from.first;
      return copy_to(out, team, [&](Index i) { return as_sample(real[i * from.step], 0); });
    }
    const auto* pairs = reinterpret_cast<const Complex<Part>*>(stored.values) + from.first;
    const auto load = [&](Index at) { return as_sample(pairs[at].re, pairs[at].im); };
    if (Team::kSize == 1 && from.step == 1) return copy_to(out, team, load);
    return copy_to(out, team, [&](Index i) { return load(i * from.step); });
  }

  /// A GPU's thread loads several samples before it stores one, so that it waits for them together.
  template <class Team, class Load>
  GPUPROC_HOST_DEVICE static unsigned copy_to(View<Complex64> out, const Team& team,
                                              const Load& load) {
    constexpr int kTogether = Team::kSize == 1 ? 1 : 4;
    const Index apart = round_up(divide_up(out.size(), kTogether), Team::kSize);
    return team.reduce(
        Range{0, std::min(apart, out.size())}, 0U, [](unsigned a, unsigned b) { return a | b; },
        [&](Index first) {
          const auto is_inside = [&](int k) { return k == 0 || first + k * apart < out.size(); };
          Complex64 values[kTogether] = {};
          for (int k = 0; k < kTogether; ++k) {
            if (is_inside(k)) put(values[k], load(first + k * apart));
          }
          unsigned seen = 0;
          for (int k = 0; k < kTogether; ++k) {
            if (is_inside(k)) put(out[first + k * apart], get(values[k]));
            seen |= sighting_of(get(values[k]));
          }
          return seen;
        });
  }
};

/// Whether ConvertKernel takes this encoding. Its Source converts any other to complex64.
[[nodiscard]] inline bool converts_on_device(const Encoding& encoding) {
  using enum Scalar;
  const Scalar scalar = encoding.scalar;
  const Index size = size_of(scalar);
  const Encoding plain = encoding.is_complex() ? Encoding{scalar, false, 2 * size, 0, size}
                                               : Encoding{scalar, false, size, 0, {}};
  return encoding == plain && (scalar <= int32 || scalar == float32 || scalar == float64);
}

}  // namespace gpuproc
