#include <numbers>

#include "ops/pulsed/periods/by_channel.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"
#include "ops/pulsed/spectrum/spectrum.hpp"
#include "selftest/suites.hpp"

// The kernels that take several channels at once, against transforms that are plain sums.
namespace gpuproc {
namespace {

/// Random samples as (pulse, channel, sample), under a code of ones.
struct Receivers {
  Index pulses;
  Index channels;
  Index length;
  std::vector<Complex64> echo = random_samples(pulses * channels * length, 1);

  [[nodiscard]] PulseTrain train() const {
    const PulseArray array(memory_source("echo", {pulses, channels, length}, echo),
                           {EchoAxis::pulse, EchoAxis::channel, EchoAxis::sample});
    const PulseArray ones(memory_source("tx", {length}, std::vector<Complex64>(length, {1, 0})));
    std::vector<EchoChannel> all(channels);
    for (Index channel = 0; channel < channels; ++channel)
      all[channel] = {channel, {{channel, {1, 0}}}};
    return make_train(array, ones, make_gates({0}, 1, "ranges"), {}).with_channels(all);
  }

  [[nodiscard]] static Exact twiddle(Index turns, Index of) {
    return std::polar(1.0,
                      -2 * std::numbers::pi * static_cast<double>(turns) / static_cast<double>(of));
  }

  [[nodiscard]] Exact bin(Index pulse, Index channel, Index frequency) const {
    Exact sum;
    for (Index j = 0; j < length; ++j)
      sum +=
          exact(echo[(pulse * channels + channel) * length + j]) * twiddle(frequency * j, length);
    return sum / std::sqrt(static_cast<double>(length));
  }
};

double cross_error(const Receivers& scene, Device& device) {
  const PulseTrain train = scene.train();
  ChannelStack pairs{pair_axis(train)};
  pairs.parts.push_back(make_cross_spectra(train, {}, {}));
  const auto of_channel = [](const PulseTrain& one) { return make_spectrum(one, {}); };
  const auto output = run_guarded(*by_channel(train, of_channel, std::move(pairs)), device);
  const Complex64* actual = output->values<Complex64>("cross").data();
  RelativeError error;
  for (Index first = 0; first < scene.channels; ++first) {
    for (Index second = first + 1; second < scene.channels; ++second) {
      for (Index k = -scene.length / 2; k < scene.length - scene.length / 2; ++k) {
        Exact sum;
        for (Index pulse = 0; pulse < scene.pulses; ++pulse)
          sum += std::conj(scene.bin(pulse, first, k)) * scene.bin(pulse, second, k);
        error.add(exact(*actual++), sum / static_cast<double>(scene.pulses));
      }
    }
  }
  return error.value();
}

/// Without a taper, the removal of a sweep's mean changes only the gate 0.
double sweeps_error(const Receivers& scene, Device& device) {
  PulseTrain train = scene.train();
  train.sweep = Sweep{.rate = 1e9, .nfft = scene.length};
  train.sample_rate = 1e6;
  train.carrier = 1e9;
  train.gates = make_gates({1, 2, 3, 4, 5, 6, 7}, 1, "ranges");
  PulseDopplerOptions options;
  options.range_window = options.window = Window::rect;
  options.pfa = 0.01;
  options.fit_to(train);
  const Cfar cfar{make_rule_book(train, options), std::make_shared<DetectedCells>()};
  const auto output = run_guarded(*make_pulse_doppler(train, options, cfar), device);
  const float* actual = output->values<float>("power").data();
  RelativeError error;
  for (const Index gate : train.gates.delays) {
    for (Index line = -scene.pulses / 2; line < scene.pulses - scene.pulses / 2; ++line) {
      double sum = 0;
      for (Index channel = 0; channel < scene.channels; ++channel) {
        Exact cell;
        for (Index pulse = 0; pulse < scene.pulses; ++pulse)
          cell += scene.bin(pulse, channel, gate) * Receivers::twiddle(line * pulse, scene.pulses);
        sum += std::norm(cell);
      }
      error.add(*actual++, sum / static_cast<double>(scene.pulses * scene.channels));
    }
  }
  return error.value();
}

}  // namespace

Checks channel_checks() {
  const auto check = [](const char* name, auto error, Index pulses, Index channels, Index length) {
    return Check{name, 2e-6, [=](Device& device) {
                   return error({pulses, channels, length}, device);
                 }};
  };
  return {check("cross-spectra", cross_error, 9, 3, 64),
          check("cross-spectra of many channels", cross_error, 3, 11, 21),
          check("sweeps", sweeps_error, 32, 3, 16),
          check("sweeps of odd sizes", sweeps_error, 19, 1, 45)};
}

}  // namespace gpuproc
