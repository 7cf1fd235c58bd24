#include "ops/pulsed/search/detect/period.hpp"

#include <numeric>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"

namespace gpuproc::detect {

Period::Period(const PulseTrain& recording, const SearchGrid& search, Index number, Index valid)
    : scheduled(piece({0, recording.pulse_count}, search.options.coherent, number)),
      clean(recording, scheduled),
      train(clean.train()),
      grid(search),
      length(recording.code_length),
      codes(valid * length) {
  std::optional<GateWindows> windows;
  if (valid < scheduled.size()) windows.emplace(train.gates.delays, length);
  std::vector<double> energies;
  for (Index pulse = scheduled.begin;
       pulses() < valid && (pulse = train.next_recorded(pulse)) < scheduled.end; ++pulse) {
    const double energy = read_code(train, pulse, &codes[pulses() * length]);
    if (energy == 0 || (windows && !was_received(train, *windows, pulse))) continue;
    energies.push_back(energy);
    numbers.push_back(pulse);
    starts.push_back(train.time(pulse) - train.time(scheduled.begin));
    spacing = std::gcd(spacing, starts.back() - starts.front());
  }
  if (pulses() < valid) throw InputError("{} changed while it was read", train.echo->name());

  const double total = std::accumulate(energies.begin(), energies.end(), 0.0);
  scale_code(codes.data(), 1 / std::sqrt(total), grid.options.no_conjugate, length_of(codes));
  middle = static_cast<double>(length - 1) / 2;
  for (Index pulse = 0; pulse < valid; ++pulse)
    middle += energies[pulse] / total * static_cast<double>(starts[pulse]);
  resolution = resolution_of(code(std::ranges::max_element(energies) - energies.begin()), length);
}

}  // namespace gpuproc::detect
