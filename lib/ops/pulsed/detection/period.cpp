#include "ops/pulsed/detection/period.hpp"

#include <numeric>

#include "device/cpu/host.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/pulse_times.hpp"

namespace gpuproc::detect {

Recording::Recording(const PulseTrain& train, const CleaningOptions& options, Setup how,
                     Device& device)
    : cleaning(options),
      setup(how),
      reading([&] {
        // A target may lie a code's length from its gate, walk on, and have its surroundings read.
        const Range gates = hull_of(train.windows->stretches());
        const Index margin = 2 * (train.code_length + how.walk) + kLongestProfile;
        return options.reading_of(train, {.delays = {{gates.begin - margin, gates.end + margin}}});
      }()),
      pool(device.pool()),
      reruns(device) {
  if (!train.carrier || !train.sample_rate) return;
  wavelength = (how.mirrored ? -kSpeedOfLight : kSpeedOfLight) / *train.carrier;
  delay_per_turn = -wavelength * *train.sample_rate / kSpeedOfLight;
}

std::shared_ptr<const Waveform> Recording::waveform_of(const Complex64* code) const {
  std::call_once(analysed_, [&] {
    // The scale of a period's code must not reach the last bits of other periods' results.
    std::vector<Complex64> sent(code, code + reading.train.code_length);
    scale_code(sent.data(), 1, setup.tx_is_conjugate, length_of(sent));
    waveform_ = std::make_shared<Waveform>(sent.data(), length_of(sent), ffts);
  });
  return waveform_;
}

Period::Period(const Recording& of, Index number, Index valid,
               std::span<const double> kept_energies)
    : recording(of),
      train(of.reading.train),
      scheduled(piece({0, train.pulse_count}, of.setup.period_length, number)),
      samples(std::make_unique<HostPulses>(of.reading, of.cleaning, scheduled, of.pool)),
      length(train.code_length),
      room_(train.has_one_code ? 1 : std::max<Index>(1, of.cache_bytes / 4 / length / 8)) {
  for (Index i = 0; i < length_of(kept_energies); ++i) {
    if (!(kept_energies[i] > 0)) continue;
    numbers.push_back(scheduled.begin + i);
    energies.push_back(kept_energies[i]);
  }
  if (kept_energies.empty()) list_pulses(valid);
  if (pulses() < valid) throw InputError("{} changed while it was read", train.echo.name());
  const double total = std::accumulate(energies.begin(), energies.end(), 0.0);
  for (double& energy : energies) energy /= total;
  scale_ = 1 / std::sqrt(total);
  if (train.has_one_code) waveform = of.waveform_of(held_codes());
  scale_code(held_codes(), scale_, of.setup.tx_is_conjugate, held_.size() * length);
  if (!waveform) {
    const Index strongest = std::ranges::max_element(energies) - energies.begin();
    waveform = std::make_shared<Waveform>(copy_of_codes({strongest, strongest + 1}).data(), length,
                                          of.ffts);
  }
  find_times();
  // Every fit needs them, and they are small beside long codes.
  constexpr Index kLongCode = 512;
  if (length >= kLongCode && holds_all_codes()) correlations_.resize(pulses());
}

void Period::allocate_codes(Index count) const {
  codes_ = allocate_host(count * length * Index{sizeof(Complex64)});
}

void Period::list_pulses(Index valid) {
  // If the row pass took every pulse, none needs to be judged again.
  const bool judged = valid < scheduled.size();
  const Index wanted = train.has_one_code && !judged ? 1 : valid;
  const Index room = std::min(room_, valid);
  allocate_codes(room);
  samples->for_each_code(scheduled, judged,
                         [&](Index pulse, View<const Complex64> sent, double energy) {
                           if (energy == 0) return true;
                           if (held_.end < room)
                             std::ranges::copy(sent, held_codes() + held_.end++ * length);
                           energies.push_back(energy);
                           numbers.push_back(pulse);
                           return pulses() < wanted;
                         });
  while (pulses() >= wanted && pulses() < valid) {
    numbers.push_back(numbers.back() + 1);
    energies.push_back(energies.back());
  }
}

void Period::find_times() {
  const std::vector<double> late = lateness_of(train, scheduled);
  Index divisor = 0;
  for (Index pulse = 0; pulse < pulses(); ++pulse) {
    const Index number = numbers[pulse];
    times.push_back(sampled_at(train, number) - sampled_at(train, scheduled.begin) +
                    real(length - 1) / 2);
    start -= energies[pulse] * times.back();
    if (!late.empty()) lateness.push_back(late[number - scheduled.begin]);
    divisor = std::gcd(divisor, train.time(number) - train.time(numbers.front()));
  }
  for (double& time : times) time += start;
  const std::optional<double> interval = even_interval(train, scheduled, scheduled.size());
  const bool is_fractional = divisor > 0 && interval && *interval != std::floor(*interval);
  spacing = is_fractional ? *interval : real(divisor);
}

/// Each further thread takes a reader and the sums of its pieces.
int Period::workers() const {
  const Index affordable = recording.cache_bytes / kLeastCache;
  return static_cast<int>(holds_all_codes() ? std::min<Index>(affordable, recording.pool.threads())
                                            : 1);
}

void Period::in_parallel(Index count, const std::function<void(Index)>& work) const {
  recording.pool.for_each_on_workers(count, workers(), [&](Index i, int) { work(i); });
}

void Period::read_codes(Range some, Complex64* codes) const {
  const Index size = divide_up(kLeastCache / Index{sizeof(Complex64)}, length);
  in_parallel(divide_up(some.size(), size), [&](Index i) {
    const Range own = piece(some, size, i);
    Index next = own.begin;
    samples->for_each_code({numbers[own.begin], numbers[own.end - 1] + 1}, false,
                           [&](Index number, View<const Complex64> sent, double /*energy*/) {
                             if (number != numbers[next]) return true;
                             Complex64* code = codes + (next - some.begin) * length;
                             std::ranges::copy(sent, code);
                             scale_code(code, scale_, recording.setup.tx_is_conjugate, length);
                             return ++next < own.end;
                           });
  });
}

const Complex64* Period::code(Index pulse) const {
  if (train.has_one_code) return held_codes();
  const auto hold = [&] {
    if (pulse >= held_.begin && pulse < held_.end) return;
    // Where codes continue, the pulses before this one are asked for with it.
    const Index first = continues(pulse) ? std::max<Index>(0, pulse - room_ / 4) : pulse;
    const Range some = piece({holds_all_codes() ? 0 : first, pulses()}, room_, 0);
    if (!codes_) allocate_codes(std::min(room_, pulses()));
    held_ = {};
    read_codes(some, held_codes());
    held_ = some;
  };
  holds_all_codes() ? std::call_once(has_all_codes_, hold) : hold();
  return held_codes() + (pulse - held_.begin) * length;
}

void Period::copy_sent(Index pulse, Index first, std::span<Complex64> sent) const {
  const Range places = shifted({0, length_of(sent)}, first);
  Range senders{pulse, pulse + 1};
  while (continues(senders.begin) && (senders.begin - pulse) * length > places.begin)
    --senders.begin;
  while (continues(senders.end) && (senders.end - pulse) * length < places.end) ++senders.end;
  auto next = sent.begin();
  for (Index sender = senders.begin; sender < senders.end; ++sender) {
    const Index origin = (sender - pulse) * length;
    const Range part = intersect(places, shifted({0, length}, origin));
    std::fill(next, sent.begin() + (part.begin - first), Complex64{});
    next = std::copy_n(code(sender) + (part.begin - origin), part.size(),
                       sent.begin() + (part.begin - first));
  }
  std::fill(next, sent.end(), Complex64{});
}

void Period::correlate_code(Index pulse, std::span<Complex128> lags) const {
  std::vector<Complex128> unkept;
  std::vector<Complex128>& sums = correlations_.empty() ? unkept : correlations_[pulse];
  if (const Index known = length_of(sums); known < length_of(lags)) {
    std::vector<Complex64> sent(length + lags.size());
    copy_sent(pulse, 0, sent);
    sums.resize(lags.size());
    add_correlations(&sent[known], sent.data(), length, std::span(sums).subspan(known));
  }
  std::copy_n(sums.begin(), lags.size(), lags.begin());
}

std::vector<Complex64> Period::copy_of_codes(Range some) const {
  if (train.has_one_code) return {held_codes(), held_codes() + length};
  std::vector<Complex64> codes(some.size() * length);
  // A small period's codes take less time to read together than a few of them one by one.
  const bool is_small = holds_all_codes() && pulses() * length <= 128 * kKiB;
  if (is_small || contains(held_, some)) {
    std::copy_n(code(some.begin), codes.size(), codes.begin());
  } else {
    read_codes(some, codes.data());
  }
  return codes;
}

}  // namespace gpuproc::detect
