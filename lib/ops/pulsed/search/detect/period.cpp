#include "ops/pulsed/search/detect/period.hpp"

#include <numeric>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/resolution.hpp"

namespace gpuproc::detect {

Recording::Recording(const PulseTrain& train, const CleaningOptions& options, Walk walk,
                     ThreadPool& threads)
    : cleaning(options),
      reading([&] {
        // A target may lie as far from its gate as the next gate does, and walk on from there.
        const Range gates = hull_of(train.windows->stretches());
        const Index margin = gates.size() + 2 * (train.code_length + walk.reach * walk.step) + 64;
        return options.reading_of(train, {.delays = {{gates.begin - margin, gates.end + margin}}});
      }()),
      pool(threads) {}

Period::Period(const Recording& recording, const SearchGrid& search, Index number, Index valid)
    : train(recording.reading.train),
      scheduled(piece({0, train.pulse_count}, *search.options.coherent, number)),
      samples(std::make_unique<HostPulses>(recording.reading, recording.cleaning, scheduled,
                                           recording.pool)),
      grid(search),
      length(train.code_length) {
  std::vector<double> energies;
  codes.reserve(valid * length);
  // If the row pass took every pulse, none needs to be judged again.
  samples->for_each_code(scheduled, valid < scheduled.size(),
                         [&](Index pulse, View<const Complex64> sent, double energy) {
                           if (energy == 0) return true;
                           codes.insert(codes.end(), sent.begin(), sent.end());
                           energies.push_back(energy);
                           numbers.push_back(pulse);
                           starts.push_back(train.time(pulse) - train.time(scheduled.begin));
                           spacing = std::gcd(spacing, starts.back() - starts.front());
                           return pulses() < valid;
                         });
  if (pulses() < valid) throw InputError("{} changed while it was read", train.echo.name());

  const double total = std::accumulate(energies.begin(), energies.end(), 0.0);
  scale_code(codes.data(), 1 / std::sqrt(total), grid.options.no_conjugate, length_of(codes));
  middle = static_cast<double>(length - 1) / 2;
  for (Index pulse = 0; pulse < valid; ++pulse)
    middle += energies[pulse] / total * static_cast<double>(starts[pulse]);
  resolution = resolution_of(code(std::ranges::max_element(energies) - energies.begin()), length);
}

}  // namespace gpuproc::detect
