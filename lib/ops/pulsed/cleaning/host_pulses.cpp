#include "ops/pulsed/cleaning/host_pulses.hpp"

#include "device/cpu/cpu_device.hpp"

namespace gpuproc {
namespace {

/// Blocks are small, since many of these readers may live at once.
PulseReader::Sizes sizes_for(const Reading& reading, Index pulses) {
  constexpr Index kSamples = 32 * kKiB;
  const Index width = std::min(reading.width, kSamples);
  return {std::clamp<Index>(kSamples / std::max(width, reading.train.code_length), 1, pulses),
          width};
}

}  // namespace

Index HostPulses::bytes_for(const Reading& reading, const CleaningOptions& options, Index pulses,
                            ThreadPool& pool) {
  Packing packing;
  const CleanReader reader(reading, options, sizes_for(reading, pulses), 1, *make_cpu_device(pool),
                           packing, packing);
  return packing.bytes();
}

HostPulses::HostPulses(const Reading& reading, const CleaningOptions& options, Range pulses,
                       ThreadPool& pool)
    : device_(make_cpu_device(pool)),
      reader_(reading, options, sizes_for(reading, pulses.size()), 1, *device_, input_packing_,
              resident_packing_),
      input_(device_->allocate(input_packing_.bytes())),
      resident_(device_->allocate(resident_packing_.bytes())),
      memory_{.input = input_.get(), .resident = resident_.get(), .staging = input_.get()},
      stream_(device_->make_stream()),
      queue_(memory_, *stream_) {
  reader_.raw().begin({}, queue_);
  reader_.measure({pulses, pulses.size()});
}

void HostPulses::for_each_code(
    Range pulses, bool judged,
    const std::function<bool(Index, View<const Complex64>, double)>& visit) {
  const std::scoped_lock lock(mutex_);
  PulseReader& raw = reader_.raw();
  while ((pulses.begin = raw.train().next_recorded(pulses.begin)) < pulses.end) {
    const Range batch = piece(pulses, raw.most_pulses(), 0);
    if (judged) raw.judge(batch);
    PulseBlock block = reader_.read_codes(batch);
    if (judged) raw.apply_verdicts(block);
    for (; pulses.begin < batch.end; ++pulses.begin) {
      const View<const Complex64> code = block.codes.values[block.codes.row_of(pulses.begin)];
      if (!visit(pulses.begin, code, block.energies[pulses.begin - batch.begin])) return;
    }
  }
}

void HostPulses::read(Range pulses, Range delays, View<Complex64, 2> out) {
  const std::scoped_lock lock(mutex_);
  std::ranges::fill(out, Complex64{kMissing, kMissing});
  const Range known = intersect(delays, hull_of(reader_.raw().reading().all));
  if (known.empty()) return;
  reader_.raw().for_each_part(pulses, {known}, [&](Range some, const Stretches& part) {
    const View<Complex64, 2> samples = reader_.read(some, part, kOnlySamples).channel().values;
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
