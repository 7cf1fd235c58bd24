#include "ops/pulsed/lags/frame_reader.hpp"

#include <cmath>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"

namespace gpuproc {
namespace {

[[nodiscard]] Index divide_down(Index value, Index divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// The downsampled times that hold any of these samples from a pulse's start.
Range times_touching(Range samples, Index factor) {
  return {divide_down(samples.begin, factor), divide_down(samples.end - 1, factor) + 1};
}

/// Where outliers are looked for: at each gate's delay, and within a gate that is wide.
std::vector<Index> delays_to_watch(const PulseTrain& train, const LagGeometry& geometry) {
  const std::vector<Index>& gates = train.gates.delays;
  const Index step = divide_up(train.code_length, 2);
  std::vector<Index> delays;
  for (Index gate = 0; gate < length_of(gates); ++gate) {
    const Index end =
        gate + 1 < length_of(gates) ? gates[gate + 1] : geometry.edges.back() * geometry.downsample;
    delays.push_back(gates[gate]);
    while (delays.back() + step < end) delays.push_back(delays.back() + step);
  }
  return delays;
}

bool is_zero(Complex64 z) { return z.re == 0 && z.im == 0; }

}  // namespace

Index FrameReader::bytes_for(const PulseTrain& train, const LagGeometry& geometry, Index pulses,
                             Index threads) {
  const Index samples =
      std::max(own_samples(train, 0).size(),
               (geometry.times.end + geometry.longest_lag()) * geometry.downsample);
  Index bytes = threads * (16 * samples + 64 * geometry.places());
  if (train.cleaning && train.cleaning->options.outliers) {
    const Index windows = geometry.gates() + 2 * samples / train.code_length;
    bytes += windows * std::min(pulses, OutlierLimits::kMostPulses) * Index{sizeof(float)};
  }
  return bytes;
}

FrameReader::FrameReader(const PulseTrain& train, Range pulses, const LagGeometry& geometry,
                         const Downsampler& downsample)
    : period_(train, pulses), geometry_(geometry), downsample_(downsample) {
  if (!train.cleaning) return;
  if (train.cleaning->options.outliers) {
    outliers_.emplace(WindowPowers(period_, delays_to_watch(train, geometry), train.code_length));
  }
  if (train.cleaning->options.noise_window) levels.emplace(period_);
}

/// Fills scratch.sent with `times`; false if the pulse has no code of its own.
bool FrameReader::read_code(Index pulse, Range times, Frame& frame, Scratch& scratch) const {
  const PulseTrain& train = period_.train();
  const Index factor = geometry_.downsample;
  const Index start = start_of(train, pulse);
  const Range window = shifted({0, train.code_length}, train.tx_offset);
  const Range senders =
      train.is_stream
          ? pulses_reaching(train, shifted({times.begin * factor, times.end * factor}, start),
                            window)
          : Range{pulse, pulse + 1};
  scratch.sent.assign(times.size(), {});
  for (Index sender = senders.begin; sender < senders.end; ++sender) {
    const Range some =
        intersect(times, times_touching(shifted(window, start_of(train, sender) - start), factor));
    const Range positions = shifted({some.begin * factor, some.end * factor}, start);
    scratch.raw.resize(std::max(length_of(scratch.raw), positions.size()));
    read_sent(train, positions, scratch.raw.data());
    if (!train.is_stream) {
      const std::array row{recorded_with(train, pulse)};
      zero_outside(row, positions, scratch.raw.data());
    }
    Complex64* code = &scratch.sent[some.begin - times.begin];
    downsample_(scratch.raw.data(), some, code);
    if (sender != pulse) continue;
    const double energy =
        energy_of(&scratch.raw[start + window.begin - positions.begin], window.size());
    if (!std::isfinite(energy) || energy == 0) return false;
    frame.code_kept = energy_of(code, some.size()) * static_cast<double>(factor) / energy;
  }
  return true;
}

/// Fills scratch.samples and scratch.usable up to `end_time`; false if the echo was lost.
bool FrameReader::read_echo(Index pulse, Index end_time, Frame& frame, Scratch& scratch) const {
  const PulseTrain& train = period_.train();
  const Index factor = geometry_.downsample;
  const Index start = start_of(train, pulse);
  const Range positions =
      intersect(shifted({0, end_time * factor}, start), recorded_with(train, pulse));
  if (positions.empty()) return false;
  scratch.raw.resize(std::max(length_of(scratch.raw), positions.size()));
  Complex64* raw = scratch.raw.data();
  read_flat(*train.echo, positions, raw);

  const Range own = intersect(positions, until_next(train, pulse));
  const Range in_gates =
      shifted({train.gates.delays.front(), train.gates.delays.back() + train.code_length},
              train.echo_start(pulse));
  const Range judged = in_gates.end <= own.end ? in_gates : own;
  if (!all_finite(raw + (judged.begin - start), judged.size()) ||
      all_zero(raw + (judged.begin - start), judged.size())) {
    return false;
  }

  scratch.usable.assign(end_time, 0);
  for (const Range run : finite_runs(usable_runs(train, positions), positions, raw)) {
    const Range whole{divide_up(run.begin - start, factor), (run.end - start) / factor};
    if (!whole.empty()) std::fill_n(&scratch.usable[whole.begin], whole.size(), 1);
  }
  period_.subtract(positions, raw);
  scratch.samples.resize(end_time);
  downsample_(raw, {0, positions.size() / factor}, scratch.samples.data());
  if (outliers_) reject_outliers(pulse, positions, frame, scratch);
  return true;
}

/// The samples that a gate has of a pulse which is an outlier there are not usable.
void FrameReader::reject_outliers(Index pulse, Range positions, Frame& frame,
                                  Scratch& scratch) const {
  const PulseTrain& train = period_.train();
  const std::vector<Index>& delays = outliers_->powers.delays();
  const Range reach{0, train.tx_offset + delays.back() + train.code_length};
  const Range senders =
      train.is_stream ? pulses_reaching(train, positions, reach) : Range{pulse, pulse + 1};
  frame.kept.assign(geometry_.gates(), true);
  for (Index sender = senders.begin; sender < senders.end; ++sender) {
    const Index origin = train.echo_start(sender) - positions.begin;
    if (sender > pulse && origin + delays.front() >= positions.size()) break;
    const std::vector<float> powers = outliers_->powers.read(sender);
    Index gate = 0;
    for (Index i = 0; i < length_of(delays); ++i) {
      if (gate + 1 < geometry_.gates() && delays[i] >= train.gates.delays[gate + 1]) ++gate;
      const bool outlier = outliers_->is_exceeded(i, powers[i]);
      const bool unseen = delays[i] == train.gates.delays[gate] && std::isnan(powers[i]);
      if (sender == pulse && (outlier || unseen)) frame.kept[gate] = false;
      if (!outlier) continue;
      const Range times =
          intersect({0, length_of(scratch.usable)},
                    times_touching(shifted({0, train.code_length}, origin + delays[i]),
                                   geometry_.downsample));
      if (!times.empty()) std::fill_n(&scratch.usable[times.begin], times.size(), 0);
    }
  }
}

void FrameReader::read(Index pulse, Frame& frame, Scratch& scratch) const {
  const PulseTrain& train = period_.train();
  const Index factor = geometry_.downsample;
  const Index farthest = geometry_.edges.back();
  Range times = intersect(geometry_.times, {0, until_next(train, pulse).size() / factor});
  // What was sent before the recording began is not known.
  if (train.is_stream)
    times = intersect(times, {farthest + 1 - start_of(train, pulse) / factor, kHuge});
  const Index own_end = own_samples(train, pulse).size() / factor;
  const Index used_end = times.empty() ? 0 : times.end + geometry_.longest_lag();
  const Index end = std::max({own_end, used_end, geometry_.code.end});
  const Range history{-geometry_.places(),
                      std::max(end, geometry_.code.end + geometry_.longest_lag())};
  frame.valid = read_code(pulse, history, frame, scratch) && read_echo(pulse, end, frame, scratch);
  if (!frame.valid) return;

  const Index stride = geometry_.times.size() + geometry_.longest_lag();
  std::fill_n(frame.samples, stride, Complex64{});
  std::fill_n(frame.places, stride, -1);
  Index last_sent = -kHuge;
  Index last_unknown = -kHuge;
  for (Index time = history.begin; time < history.end; ++time) {
    Complex64& sent = scratch.sent[time - history.begin];
    if (!is_zero(sent)) last_sent = time;
    if (!std::isfinite(sent.re) || !std::isfinite(sent.im)) {
      last_unknown = time;
      sent = {};
    }
    if (time < 0 || time >= end || scratch.usable[time] == 0 || time - last_unknown <= farthest) {
      continue;
    }
    const Index place = std::min(time - last_sent, geometry_.places());
    if (time < own_end) scratch.powers.add(place, power(widened(scratch.samples[time])));
    if (time < times.begin || time >= used_end) continue;
    frame.samples[time - geometry_.times.begin] = scratch.samples[time];
    frame.places[time - geometry_.times.begin] = static_cast<int>(place);
  }

  const Index sent_stride = geometry_.sent_times.size() + geometry_.longest_lag();
  std::copy_n(&scratch.sent[geometry_.sent_times.begin - history.begin], sent_stride, frame.sent);
  frame.times = times.empty() ? Range() : shifted(times, -geometry_.times.begin);
  frame.pattern = fmt::format("{}:{}:", frame.times.begin, frame.times.end);
  frame.pattern.append(reinterpret_cast<const char*>(frame.places), stride * sizeof(int));
  for (Index i = 0; i < sent_stride; ++i)
    frame.pattern.push_back(is_zero(frame.sent[i]) ? '0' : '1');
  if (levels) frame.levels = levels->measure(pulse);
}

}  // namespace gpuproc
