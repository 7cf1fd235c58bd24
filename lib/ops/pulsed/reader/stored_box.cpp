#include "ops/pulsed/reader/stored_box.hpp"

#include <numeric>

namespace gpuproc {
namespace {

bool is_read_as_stored(const Source& source) {
  return source.stored_order() && converts_on_device(source.encoding());
}

std::optional<DeviceBox> whole_on_device(const PulseArray& array) {
  return array.source().on_device(whole_box(array.source().shape()));
}

/// The part of `delays` that a pulse can have: all in a stream, and otherwise what lies in its row.
Stretches clipped(const PulsePlaces& places, Stretches delays) {
  if (places.is_stream) return delays;
  for (Range& stretch : delays) {
    stretch = intersect(stretch, shifted({0, places.spacing}, -places.tx_offset));
  }
  std::erase_if(delays, [](Range stretch) { return stretch.empty(); });
  return delays;
}

Stretches spans_of(const PulsePlaces& places, const Stretches& delays) {
  Stretches spans = merged(clipped(places, delays), StoredBox::kWidestGap);
  // Whole rows follow each other in the file, so they take a single read.
  if (!places.is_stream && spans.size() == 1 &&
      spans.front().size() + StoredBox::kWidestGap >= places.spacing) {
    spans.front() = shifted({0, places.spacing}, -places.tx_offset);
  }
  return spans;
}

}  // namespace

Index StoredBox::element_bytes(const PulseArray& array) {
  const Source& source = array.source();
  return is_read_as_stored(source) ? source.encoding().stride : Index{sizeof(Complex64)};
}

Index StoredBox::width_for(const PulsePlaces& places, const Stretches& delays) {
  const Index width = samples_in(spans_of(places, delays));
  if (!places.is_stream) return width;
  // A stream is read on to the next pulse if that is near.
  const Index farthest = places.listed != nullptr ? kHuge : places.spacing + 1;
  return std::max(width, std::min(width + kWidestGap, farthest));
}

bool StoredBox::is_in_place(const PulseArray& array, const Device& device) {
  const std::optional<DeviceBox> whole = whole_on_device(array);
  if (!whole || whole->device != &device || !converts_on_device(whole->encoding)) return false;
  const auto is_aligned = [size = whole->encoding.stride](Index bytes) {
    return bytes % size == 0;
  };
  return is_aligned(reinterpret_cast<std::intptr_t>(whole->first)) &&
         std::ranges::all_of(whole->strides, is_aligned);
}

StoredBox::StoredBox(const PulseArray& array, const PulsePlaces& places, Range pulses,
                     const Stretches& delays)
    : array_(array),
      places_(places),
      as_stored_(is_read_as_stored(array.source())),
      nesting_(array.nesting(as_stored_ ? *array.source().stored_order() : Order::row_major)),
      pulses_(intersect(pulses, places.scheduled)),
      spans_(spans_of(places, delays)),
      columns_{0} {
  for (const Range span : spans_) columns_.push_back(columns_.back() + span.size());
  cut_into_pieces();
}

void StoredBox::cut_into_pieces() {
  const Index width = columns_.back();
  for (Index first = pulses_.begin, end = first; first < pulses_.end; first = end) {
    const Index start = places_.start(first);
    Index last_start = start;
    if (places_.is_stream) {
      for (end = first + 1; end < pulses_.end && spans_.size() == 1; ++end) {
        const Index next = places_.start(end);
        if (next > last_start + width + kWidestGap) break;
        last_start = next;
      }
    } else {
      const Index row = first - places_.scheduled.begin;
      end = std::min(pulses_.end, first + array_.end_of_box(row) - row);
    }
    pieces_.push_back({first, end - first, elements_, start, last_start - start});
    elements_ += array_.channels().size() *
                 (places_.is_stream ? last_start - start + width : (end - first) * width);
  }
}

bool StoredBox::covers(Range pulses, const Stretches& delays) const {
  return contains(pulses_, intersect(pulses, places_.scheduled)) &&
         contains(spans_, clipped(places_, delays));
}

const std::byte* StoredBox::leave_in_place() {
  const DeviceBox whole = whole_on_device(array_).value();
  const auto element_at = [&](Index row, Index sample, Index channel = 0) {
    const Shape start =
        array_.box_of({row, row + 1}, {channel, channel + 1}, {sample, sample + 1}).start;
    return std::inner_product(start.begin(), start.end(), whole.strides.begin(), Index{0}) /
           whole.encoding.stride;
  };
  const Index first = element_at(0, 0);
  const Index sample_step = element_at(0, 1) - first;
  in_place_ = {element_at(1, 0) - first, element_at(0, 0, 1) - first, sample_step};
  for (StoredPiece& piece : pieces_) {
    piece.offset = places_.is_stream
                       ? first + (piece.start + places_.tx_offset) * sample_step
                       : element_at(piece.first_pulse - places_.scheduled.begin, places_.tx_offset);
  }
  return whole.first;
}

void StoredBox::read(Range elements, std::byte* out, ThreadPool& pool) const {
  if (elements.empty()) return;
  const auto first =
      std::ranges::upper_bound(pieces_, elements.begin, {}, &StoredPiece::offset) - 1;
  const auto end = std::ranges::lower_bound(pieces_, elements.end, {}, &StoredPiece::offset);
  const Index spans = length_of(spans_);
  const Index rectangles = (end - first) * spans;
  // A source reads a large rectangle in parallel by itself.
  constexpr Index kElementsPerTask = 16 * kKiB;
  const Index grain = divide_up(kElementsPerTask, elements.size() / rectangles + kWidestGap);
  pool.for_each_piece(rectangles, grain, [&](Range some) {
    for (Index i = some.begin; i < some.end; ++i) {
      read_rectangle(first[i / spans], i % spans, elements, out);
    }
  });
}

void StoredBox::read_rectangle(const StoredPiece& piece, Index span, Range elements,
                               std::byte* out) const {
  // To its source, a stream's rectangle is one row that runs on to the piece's last pulse.
  const Index rows = places_.is_stream ? 1 : piece.pulses;
  const Index row = places_.is_stream ? 0 : piece.first_pulse - places_.scheduled.begin;
  Range samples = shifted(spans_[span], places_.tx_offset);
  if (places_.is_stream) {
    samples = {samples.begin + piece.start,
               samples.end + places_.start(piece.first_pulse + piece.pulses - 1)};
  }
  const Range channels = array_.channels();
  const Shape shape = nested({rows, channels.size(), samples.size()});
  const Index offset = piece.offset + rows * channels.size() * columns_[span];
  const auto read_part = [&](Range flat) {
    const Range wanted = intersect(flat, shifted(elements, -offset));
    if (wanted.empty()) return;
    for_each_box(shape, wanted, [&](const Box& part, Index before) {
      std::array<Range, 3> sides;
      for (int i = 0; i < 3; ++i) sides[nesting_[i]] = shifted({0, part.count[i]}, part.start[i]);
      const Box box = array_.box_of(shifted(sides[0], row), shifted(sides[1], channels.begin),
                                    shifted(sides[2], samples.begin));
      std::byte* to = out + (offset + wanted.begin + before - elements.begin) * element_bytes();
      if (as_stored_) return array_.source().read_stored(box, to);
      array_.source().read(box, ElementType::complex64, to);
    });
  };
  const Range recorded = shifted(intersect(samples, {0, places_.samples}), -samples.begin);
  if (!places_.is_stream || recorded.size() == samples.size())
    return read_part({0, element_count(shape)});
  if (nesting_[2] == 1)
    return read_part({recorded.begin * channels.size(), recorded.end * channels.size()});
  for (Index i = 0; i < channels.size(); ++i) read_part(shifted(recorded, i * samples.size()));
}

std::span<const StoredPiece> StoredBox::pieces_of(Range pulses) const {
  const auto first = std::ranges::partition_point(pieces_, [pulses](const StoredPiece& piece) {
    return piece.first_pulse + piece.pulses <= pulses.begin;
  });
  return {first, std::ranges::lower_bound(first, pieces_.end(), pulses.end, {},
                                          &StoredPiece::first_pulse)};
}

void StoredBox::locate(Tile& tile) const {
  const auto span = std::ranges::upper_bound(spans_, tile.delay, {}, &Range::end);
  if (span == spans_.end()) return;  // The tile lies beyond the row, and nothing is read for it.
  tile.span_column = columns_[span - spans_.begin()];
  tile.span_length = span->size();
  tile.span_delay = span->begin;
}

StoredSamples StoredBox::at(const std::byte* values, View<const StoredPiece> pieces) const {
  const Encoding encoding = as_stored_ || in_place_ ? array_.source().encoding()
                                                    : native_encoding(ElementType::complex64);
  return {values,
          encoding.scalar,
          encoding.is_complex(),
          nesting_,
          array_.channels(),
          pieces,
          in_place_.has_value(),
          in_place_.value_or(StoredSamples::InPlace{})};
}

}  // namespace gpuproc
