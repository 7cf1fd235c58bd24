#include "ops/pulsed/reader/pulse_store.hpp"

namespace gpuproc {
namespace {

constexpr std::array kEachArray{PulseStore::kEcho, PulseStore::kTx, PulseStore::kMask};

}  // namespace

PulseStore::PulseStore(const Reading& reading, Sizes sizes, const Device& device, Packing& input,
                       Packing& resident)
    : reading_(reading), sizes_(sizes), pool_(device.pool()) {
  Packing together;
  for (const Array array : kEachArray) {
    in_place_[array] =
        array_of(array) != nullptr && StoredBox::is_in_place(*array_of(array), device);
    together.add<std::byte>(bytes_for(array, sizes.fetched_pulses));
    held_[array].bytes = resident.add<std::byte>(bytes_for(array, sizes.held_pulses));
  }
  fetched_room_ = input.add<std::byte>(together.bytes());
}

const PulseArray* PulseStore::array_of(Array array) const {
  const PulseTrain& train = reading_.train;
  if (array == kEcho) return &train.echo;
  if (array == kTx) return train.echo_holds_tx ? nullptr : &train.tx;
  return train.rx_mask ? &*train.rx_mask : nullptr;
}

Index PulseStore::elements_for(Array array, Index pulses) const {
  const PulseTrain& train = reading_.train;
  if (pulses == 0) return 0;
  const Index senders = pulses + reading_.most_senders;
  if (array == kTx) {
    return capped_product(train.has_one_code ? 1 : senders,
                          StoredBox::width_for(train.tx_places, {{0, train.code_length}}));
  }
  return capped_product(array == kEcho && train.echo_holds_tx ? senders : pulses, sizes_.width);
}

Index PulseStore::bytes_for(Array array, Index pulses) const {
  if (!is_brought(array)) return 0;
  return capped_product(elements_for(array, pulses), StoredBox::sample_bytes(*array_of(array)));
}

std::shared_ptr<StoredBox> PulseStore::box_of(Array array, Range pulses,
                                              const Stretches& delays) const {
  const PulseTrain& train = reading_.train;
  return std::make_shared<StoredBox>(*array_of(array),
                                     array == kTx ? train.tx_places : train.places, pulses, delays);
}

std::pair<Range, Stretches> PulseStore::needed_of(Array array, Range pulses,
                                                  const Stretches& delays) const {
  const PulseTrain& train = reading_.train;
  if (array == kTx) {
    return {train.has_one_code ? Range{0, 1} : reading_.senders_of(pulses),
            {{0, train.code_length}}};
  }
  if (array == kMask || !train.echo_holds_tx) return {pulses, delays};
  return {reading_.senders_of(pulses), reading_.with_code(delays)};
}

PulseStore::Fetched PulseStore::fetch(Range pulses, const Stretches& delays,
                                      std::byte* input) const {
  Fetched fetched;
  Packing together;
  for (const Array array : kEachArray) {
    if (!is_brought(array)) continue;
    const auto [box_pulses, box_delays] = needed_of(array, pulses, delays);
    Placed& placed = fetched.boxes[array];
    placed.box = box_of(array, box_pulses, box_delays);
    const Index first = together.add<std::byte>(placed.box->bytes()).offset;
    placed.bytes = fetched_room_.shaped(together.bytes()).part({first, together.bytes()});
    placed.box->read({0, placed.box->elements()}, placed.bytes.in(input), pool_);
  }
  fetched.input_bytes = fetched_room_.offset + together.bytes();
  return fetched;
}

std::optional<PulseStore::Found> PulseStore::on_device(Array array, Range pulses,
                                                       const Stretches& delays,
                                                       const StepMemory& memory) const {
  for (const auto& [placed, buffer] : {std::pair(&fetched_.boxes[array], memory.input),
                                       std::pair(&held_[array], memory.resident)}) {
    if (placed->box && placed->box->covers(pulses, delays)) {
      return Found{*placed->box, placed->bytes.in(buffer)};
    }
  }
  return std::nullopt;
}

void PulseStore::hold(Range pulses, const Stretches& delays, StepQueue& queue) {
  for (const Array array : kEachArray) {
    if (!is_brought(array) || pulses.size() > sizes_.held_pulses) continue;
    const auto [box_pulses, box_delays] = needed_of(array, pulses, delays);
    if (on_device(array, box_pulses, box_delays, queue.memory())) continue;
    std::shared_ptr<const StoredBox> box = box_of(array, box_pulses, box_delays);
    if (box->bytes() <= held_[array].bytes.size()) load(array, box, queue);
  }
}

PulseStore::Found PulseStore::find(Array array, Range pulses, const Stretches& delays,
                                   StepQueue& queue) {
  if (array_of(array) == nullptr) array = kEcho;
  if (in_place_[array]) {
    const std::shared_ptr<StoredBox> box = box_of(array, pulses, delays);
    held_[array].box = box;
    return {*box, box->leave_in_place()};
  }
  if (const std::optional<Found> found = on_device(array, pulses, delays, queue.memory())) {
    return *found;
  }
  load(array, box_of(array, pulses, delays), queue);
  return {*held_[array].box, held_[array].bytes.in(queue.memory().resident)};
}

void PulseStore::load(Array array, const std::shared_ptr<const StoredBox>& box, StepQueue& queue) {
  const View<std::byte> to = held_[array].bytes.shaped(box->bytes()).in(queue.memory().resident);
  held_[array].box = box;
  // Kernels may still read what was held, and the step's own upload the staging memory.
  queue.wait();
  if (queue.shares_host_memory()) return box->read({0, box->elements()}, to, pool_);

  // One half of the staging memory is filled while the other is uploaded.
  const Index size = box->element_bytes();
  const Index halves = fetched_room_.size() >= 2 * size ? 2 : 1;
  const Index slice = fetched_room_.size() / halves / size;
  std::array<EventPtr, 2> uploaded;
  for (Index i = 0; i < divide_up(box->elements(), slice); ++i) {
    const Range elements = piece({0, box->elements()}, slice, i);
    const Index half = i % halves;
    std::byte* staged = &fetched_room_.in(queue.memory().staging)[half * slice * size];
    if (uploaded[half]) uploaded[half]->wait();
    box->read(elements, staged, pool_);
    queue.stream().copy(&to[elements.begin * size], staged, elements.size() * size);
    uploaded[half] = queue.stream().record();
  }
}

}  // namespace gpuproc
