#include "ops/pulsed/cleaning/host_pulses.hpp"

#include "device/cpu/cpu_device.hpp"
#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc {
namespace {

/// Blocks are small, since many of these readers may live at once. Most hold little more than a
/// code's length of each pulse, and then as many pulses as can be, since a file that is stored
/// sample by sample takes a read for each delay of a block.
PulseReader::Sizes sizes_for(const Reading& reading, Index pulses) {
  const Index samples = std::max(96 * kKiB / reading.train.echo.channels().size(), 8 * kKiB);
  const Index usual = std::min(reading.width, reading.train.code_length + 128);
  const Index together = std::clamp<Index>(samples / usual, 1, pulses);
  return {together, std::min(reading.width, samples / together), 0, false};
}

}  // namespace

Index HostPulses::bytes_for(const Reading& reading, const CleaningOptions& options, Index pulses,
                            ThreadPool& pool) {
  Packing packing;
  const CleanReader reader(reading, options, sizes_for(reading, pulses),
                           options.backgrounds ? 0 : 1, *make_cpu_device(pool), packing, packing);
  return packing.bytes();
}

struct HostPulses::Reader {
  Reader(const Reading& reading, const CleaningOptions& options, Range pulses, Device& device)
      : clean(reading, options, sizes_for(reading, pulses.size()), options.backgrounds ? 0 : 1,
              device, input_packing, resident_packing),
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

void HostPulses::for_each_block(Range pulses, Range delays, View<Complex64> out,
                                const std::function<void(View<Complex64, 3>, Index, Index)>& take) {
  const Range known = intersect(delays, hull_of(reading_.all));
  // The reader passes over gaps in the recording.
  if (known != delays || reading_.train.places.is_stream)
    std::ranges::fill(out, Complex64{kMissing, kMissing});
  if (known.empty()) return;
  const std::shared_ptr<Reader> reader = borrow_reader();
  reader->clean.raw().for_each_part(pulses, {known}, [&](Range some, const Stretches& part) {
    take(reader->clean.read(some, part, kOnlySamples).samples, some.begin - pulses.begin,
         part.front().begin - delays.begin);
  });
}

void HostPulses::read(Range pulses, Range delays, View<Complex64, 3> out) {
  for_each_block(pulses, delays, {out, {out.size()}},
                 [out](View<Complex64, 3> block, Index first, Index column) {
                   for (Index channel = 0; channel < block.shape[0]; ++channel) {
                     for (Index row = 0; row < block.shape[1]; ++row)
                       std::ranges::copy(block[channel][row], &out[channel][first + row][column]);
                   }
                 });
}

void HostPulses::read(Range pulses, Range delays, View<Complex64, 2> out,
                      std::span<const Complex64> weights) {
  for_each_block(pulses, delays, {out, {out.size()}},
                 [=](View<Complex64, 3> block, Index first, Index column) {
                   for (Index row = 0; row < block.shape[1]; ++row) {
                     Complex64* sums = &out[first + row][column];
                     if (weights.empty()) std::ranges::copy(block[0][row], sums);
                     if (!weights.empty()) std::fill_n(sums, block.shape[2], Complex64{});
                     for (Index channel = 0; channel < length_of(weights); ++channel)
                       add_scaled(block[channel][row], weights[channel], block.shape[2], sums);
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
