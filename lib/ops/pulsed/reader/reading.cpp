#include "ops/pulsed/reader/reading.hpp"

#include "ops/pulsed/reader/stored_box.hpp"

namespace gpuproc {

Reading::Reading(PulseTrain pulses, Needs needs)
    : train(std::move(pulses)),
      code_window(std::move(needs.code_window)),
      judges(needs.judges),
      only_samples(std::move(needs.only_samples)),
      reads_beyond_gates(!needs.delays.empty()),
      all(joined(train.windows->stretches(), needs.delays)),
      width(samples_in(all)),
      stored_width(StoredBox::width_for(train.places, with_code(all))) {
  const PulsePlaces& places = train.places;
  if (!places.is_stream) return;
  const auto most_within = [&places](Range delays) {
    return std::min(places.scheduled.size(), delays.size() / places.spacing + 4);
  };
  const Range hull = hull_of(joined(all, {{0, 1}}));
  const Index margin = needs.senders_within.value_or(0);
  const Range heard{hull.begin - margin - train.code_length, hull.end + margin};
  if (needs.senders_within) {
    sender_delays_ = heard;
    most_senders = most_within(heard);
  }
  // A window of an earlier pulse may open within these delays.
  const Index latest_window = train.rx_windows.empty() ? 0 : train.rx_windows.back().begin;
  neighbour_delays_ = {heard.begin - latest_window, heard.end + places.tx_offset};
  most_neighbours = places.listed != nullptr ? most_within(neighbour_delays_) : 0;
}

Range Reading::around(Range pulses, Range delays) const {
  const PulsePlaces& places = train.places;
  return {places.first_from(places.start(pulses.begin) + delays.begin),
          places.first_from(places.start(pulses.end - 1) + delays.end)};
}

Range Reading::senders_of(Range pulses) const {
  return sender_delays_ ? around(pulses, *sender_delays_) : pulses;
}

Range Reading::neighbours_of(Range pulses) const {
  const Range near = around(pulses, neighbour_delays_);
  return intersect(train.places.scheduled, {near.begin - 1, near.end + 1});
}

Stretches Reading::with_code(const Stretches& delays) const {
  return train.echo_holds_tx ? joined(delays, {{0, train.code_length}}) : delays;
}

}  // namespace gpuproc
