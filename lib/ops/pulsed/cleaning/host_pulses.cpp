#include "ops/pulsed/cleaning/host_pulses.hpp"

#include "device/cpu/cpu_device.hpp"

namespace gpuproc {
namespace {

/// Blocks are small, since many of these readers may live at once. Most hold little more than a
/// code's length of each pulse, and then as many pulses as can be, since a file that is stored
/// sample by sample takes a read for each delay of a block.
PulseReader::Sizes sizes_for(const Reading& reading, Index pulses) {
  constexpr Index kSamples = 96 * kKiB;
  const Index usual = std::min(reading.width, reading.train.code_length + 128);
  const Index together = std::clamp<Index>(kSamples / usual, 1, pulses);
  return {together, std::min(reading.width, kSamples / together), 0, false};
}

}  // namespace

Index HostPulses::bytes_for(const Reading& reading, const CleaningOptions& options, Index pulses,
                            ThreadPool& pool) {
  Packing packing;
  const CleanReader reader(reading, options, sizes_for(reading, pulses), 0, *make_cpu_device(pool),
                           packing, packing);
  return packing.bytes();
}

struct HostPulses::Reader {
  Reader(const Reading& reading, const CleaningOptions& options, Range pulses, Device& device)
      : clean(reading, options, sizes_for(reading, pulses.size()), 0, device, input_packing,
              resident_packing),
        input(device.allocate(input_packing.bytes())),
        resident(device.allocate(resident_packing.bytes())),
        memory{.input = input.get(), .resident = resident.get(), .staging = input.get()},
        stream(device.make_stream()),
        queue(memory, *stream) {
    clean.raw().begin({}, queue);
    clean.measure({pulses, pulses.size()});
  }

  Packing input_packing;
  Packing resident_packing;
  CleanReader clean;
  Buffer input;
  Buffer resident;
  StepMemory memory;
  std::unique_ptr<Stream> stream;
  StepQueue queue;
};

HostPulses::HostPulses(const Reading& reading, const CleaningOptions& options, Range pulses,
                       ThreadPool& pool)
    : reading_(reading), options_(options), pulses_(pulses), device_(make_cpu_device(pool)) {}

std::shared_ptr<HostPulses::Reader> HostPulses::borrow_reader() {
  return device_->borrow<Reader>(
      "reader", [this] { return std::make_shared<Reader>(reading_, options_, pulses_, *device_); });
}

void HostPulses::for_each_code(
    Range pulses, bool judged,
    const std::function<bool(Index, View<const Complex64>, double)>& visit) {
  const std::shared_ptr<Reader> reader = borrow_reader();
  PulseReader& raw = reader->clean.raw();
  while ((pulses.begin = raw.train().next_recorded(pulses.begin)) < pulses.end) {
    const Range batch = piece(pulses, raw.most_pulses(), 0);
    if (judged) raw.judge(batch);
    PulseBlock block = reader->clean.read_codes(batch);
    if (judged) raw.apply_verdicts(block);
    for (; pulses.begin < batch.end; ++pulses.begin) {
      const View<const Complex64> code = block.codes.values[block.codes.row_of(pulses.begin)];
      if (!visit(pulses.begin, code, block.energies[pulses.begin - batch.begin])) return;
    }
  }
}

void HostPulses::read(Range pulses, Range delays, View<Complex64, 2> out) {
  const Range known = intersect(delays, hull_of(reading_.all));
  // The reader passes over gaps in the recording.
  if (known != delays || reading_.train.places.is_stream)
    std::ranges::fill(out, Complex64{kMissing, kMissing});
  if (known.empty()) return;
  const std::shared_ptr<Reader> reader = borrow_reader();
  reader->clean.raw().for_each_part(pulses, {known}, [&](Range some, const Stretches& part) {
    const View<Complex64, 2> samples =
        reader->clean.read(some, part, kOnlySamples).channel().values;
    for (Index row = 0; row < some.size(); ++row) {
      std::ranges::copy(samples[row],
                        &out[some.begin - pulses.begin + row][part.front().begin - delays.begin]);
    }
  });
}

void for_first_codes(const PulseTrain& train,
                     const std::function<bool(View<const Complex64>)>& visit) {
  constexpr Index kBatch = 8;
  ThreadPool alone(1);
  const Reading reading(train, {});
  const CleaningOptions none;
  HostPulses(reading, none, {0, kBatch}, alone)
      .for_each_code(
          {0, train.pulse_count}, false, [&](Index, View<const Complex64> code, double energy) {
            return visit(energy > 0 ? code : View<const Complex64>()) && !train.has_one_code;
          });
}

}  // namespace gpuproc
