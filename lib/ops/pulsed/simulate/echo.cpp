#include "ops/pulsed/simulate/echo.hpp"

#include <array>

#include "core/error.hpp"
#include "core/random.hpp"
#include "ops/generator.hpp"

namespace gpuproc {
namespace {

constexpr double kLightSpeed = 299'792'458;
enum DatasetNumber : Index { kEcho, kTx, kSr };
enum RandomStream : Index { kClutter = -1, kNoise, kCode, kFirstLine };

/// A copy of the code, delayed and turned by frequency * t + chirp * t² cycles.
struct Scatterer {
  Index delay = 0;
  double amplitude = 0;
  double frequency = 0;
  double chirp = 0;
  std::optional<RandomField> pulse_phases;
  double phase = 0;  ///< In cycles.
  bool walks = false;
};

Index delay_of(const EchoScene& scene, double range) {
  const double delay = range * scene.gates.samples_per_unit;
  const Index last = scene.stream ? scene.pulses * scene.period - scene.code_length
                                  : scene.samples - scene.code_length;
  if (std::abs(delay - std::round(delay)) > 1e-6 || delay < 0 ||
      delay > static_cast<double>(last)) {
    throw UsageError(
        "the range {} is a delay of {} samples, but whole delays from 0 to {} fit the echo", range,
        delay, last);
  }
  return std::llround(delay);
}

double amplitude_of(const EchoScene& scene, double snr_db) {
  if (std::abs(snr_db) > 300) throw UsageError("an SNR of {} dB is outside -300 to 300", snr_db);
  const double reference = scene.noise_power > 0 ? scene.noise_power : 1;
  return std::sqrt(reference * std::pow(10, snr_db / 10) / static_cast<double>(scene.code_length));
}

std::vector<Scatterer> scatterers_of(const EchoScene& scene) {
  const double wavelength = kLightSpeed / scene.carrier;
  std::vector<Scatterer> all;
  all.reserve(scene.targets.size() + scene.lines.size());
  for (const SimulatedTarget& target : scene.targets) {
    all.push_back({delay_of(scene, target.range), amplitude_of(scene, target.snr_db),
                   -2 * target.velocity / wavelength, -target.acceleration / wavelength,
                   std::nullopt, 0, scene.range_walk});
  }
  for (const SimulatedLine& line : scene.lines) {
    if (std::abs(line.frequency) > scene.sample_rate / 2) {
      throw UsageError("a line at {} Hz is beyond half the sample rate of {} Hz", line.frequency,
                       scene.sample_rate);
    }
    all.push_back({delay_of(scene, line.range), amplitude_of(scene, line.snr_db), line.frequency, 0,
                   RandomField(scene.seed, kFirstLine + length_of(all))});
  }
  for (const SimulatedClutter& clutter : scene.clutter) {
    for (const double range : clutter.ranges.numbers()) {
      const double phase =
          static_cast<double>(RandomField(scene.seed, kClutter).bits(length_of(all))) * 0x1p-64;
      all.push_back({.delay = delay_of(scene, range),
                     .amplitude = amplitude_of(scene, clutter.snr_db),
                     .phase = phase});
    }
  }
  return all;
}

/// Centred on zero frequency; empty without a chirp.
std::vector<Complex64> chirp_of(const EchoScene& scene) {
  std::vector<Complex64> code(scene.chirp ? scene.code_length : 0);
  const auto length = static_cast<double>(scene.code_length);
  for (Index j = 0; j < length_of(code); ++j) {
    const double from_middle = static_cast<double>(j) - (length - 1) / 2;
    const double angle =
        std::numbers::pi * *scene.chirp / scene.sample_rate * from_middle * from_middle / length;
    code[j] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }
  return code;
}

class EchoSamples {
 public:
  explicit EchoSamples(const EchoScene& scene)
      : scene_(scene),
        scatterers_(scatterers_of(scene)),
        row_(scene.stream ? scene.period : scene.samples) {
    if (!scene.ionosphere.wanted) return;
    ionosphere_.emplace(
        scene.ionosphere, scene.gates,
        Ionosphere::Radar{scene.code_length, scene.sample_rate, kLightSpeed / scene.carrier,
                          scene.noise_power, scene.seed});
  }

  void operator()(Index dataset, Range elements, std::byte* out) const {
    auto* samples = reinterpret_cast<Complex64*>(out);
    if (dataset == kEcho) echo(elements, samples);
    if (dataset == kSr) *reinterpret_cast<double*>(out) = scene_.gates.samples_per_unit;
    for (Index i = elements.begin; dataset == kTx && i < elements.end; ++i) {
      *samples++ = code(i / scene_.code_length, i % scene_.code_length);
    }
    // The datasets that only some scenes have follow, in the order of layout_of().
    const Index scatter_power = kSr + (scene_.stream ? 2 : 1);
    for (Index i = 0; dataset > kSr && i < elements.size(); ++i) {
      const Index element = elements.begin + i;
      if (dataset < scatter_power) {
        reinterpret_cast<Index*>(out)[i] = element * scene_.period;
      } else if (ionosphere_ && dataset == scatter_power) {
        reinterpret_cast<double*>(out)[i] = ionosphere_->power(element);
      } else if (ionosphere_) {
        reinterpret_cast<Complex128*>(out)[i] = ionosphere_->correlation(element);
      }
    }
  }

 private:
  /// Four phases, since a real code would hide a lost conjugate.
  [[nodiscard]] Complex64 code(Index pulse, Index sample) const {
    if (!chirp_.empty()) return chirp_[sample];
    constexpr std::array<Complex64, 4> kPhases{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
    return kPhases[codes_.bits(pulse * scene_.code_length + sample / scene_.baud) >> 62U];
  }

  /// The samples by which a scatterer's delay has grown at this time, in seconds.
  [[nodiscard]] double walked(const Scatterer& scatterer, double time) const {
    if (!scatterer.walks) return 0;
    return -(scatterer.frequency + scatterer.chirp * time) * time * scene_.sample_rate /
           scene_.carrier;
  }

  /// Calls visit(pulse, sample of the code, index in `elements`) wherever a scatterer's copy of the
  /// code falls within `elements`. One that walks out of its row is cut off.
  void for_each_code_sample(Range elements, const Scatterer& scatterer, const auto& visit) const {
    const double interval = static_cast<double>(scene_.period) / scene_.sample_rate;
    const double duration = interval * static_cast<double>(scene_.pulses);
    const Scatterer fastest{.frequency = std::abs(scatterer.frequency),
                            .chirp = std::abs(scatterer.chirp),
                            .walks = scatterer.walks};
    const auto slack = static_cast<Index>(std::min(std::ceil(-walked(fastest, duration)), 0x1p53));
    const Index nearest = scene_.stream ? scatterer.delay - slack : 0;
    const Index farthest = scene_.stream ? scatterer.delay + slack + scene_.code_length : 0;
    for (Index pulse = std::max<Index>(0, elements.begin - farthest) / row_;
         pulse < scene_.pulses && pulse * row_ + nearest < elements.end; ++pulse) {
      const double moved =
          std::clamp(walked(scatterer, static_cast<double>(pulse) * interval), -0x1p53, 0x1p53);
      const Index start = pulse * row_ + std::llround(static_cast<double>(scatterer.delay) + moved);
      Range overlap = intersect(elements, {start, start + scene_.code_length});
      if (!scene_.stream) overlap = intersect(overlap, {pulse * row_, (pulse + 1) * row_});
      for (Index i = overlap.begin; i < overlap.end; ++i)
        visit(pulse, i - start, i - elements.begin);
    }
  }

  [[nodiscard]] Complex64 turn_of(const Scatterer& scatterer, Index pulse, Index sample) const {
    const double time = static_cast<double>(pulse * scene_.period + sample) / scene_.sample_rate;
    double cycles = scatterer.phase + (scatterer.frequency + scatterer.chirp * time) * time;
    if (scatterer.pulse_phases) {
      cycles += static_cast<double>(scatterer.pulse_phases->bits(pulse)) * 0x1p-64;
    }
    const double angle = 2 * std::numbers::pi * (cycles - std::floor(cycles));
    return Complex64{static_cast<float>(scatterer.amplitude * std::cos(angle)),
                     static_cast<float>(scatterer.amplitude * std::sin(angle))};
  }

  void add_scatter(const Ionosphere& ionosphere, Range elements, Complex64* out) const {
    const Range reach = intersect(ionosphere.reach(), {0, scene_.stream ? kHuge : row_});
    std::vector<Complex64> sent(scene_.code_length);
    for (Index pulse = std::max<Index>(0, elements.begin - reach.end) / row_;
         pulse < scene_.pulses && pulse * row_ < elements.end; ++pulse) {
      const Index start = pulse * row_;
      const Range some = intersect(reach, {elements.begin - start, elements.end - start});
      if (some.empty()) continue;
      for (Index j = 0; j < scene_.code_length; ++j) sent[j] = code(pulse, j);
      ionosphere.add_echo(pulse, sent, some, out + (start + some.begin - elements.begin));
    }
  }

  void echo(Range elements, Complex64* out) const {
    const Complex64 offset{static_cast<float>(scene_.dc.re), static_cast<float>(scene_.dc.im)};
    const auto deviation = static_cast<float>(std::sqrt(scene_.noise_power));
    for (Index i = 0; i < elements.size(); ++i) {
      out[i] = deviation > 0 ? noise_.noise(elements.begin + i) * deviation : Complex64{};
      out[i] = out[i] + offset;
    }
    for (const Scatterer& scatterer : scatterers_) {
      const bool still =
          scatterer.frequency == 0 && scatterer.chirp == 0 && !scatterer.pulse_phases;
      const Complex64 first = turn_of(scatterer, 0, 0);
      for_each_code_sample(elements, scatterer, [&](Index pulse, Index sample, Index i) {
        out[i] = out[i] + code(pulse, sample) * (still ? first : turn_of(scatterer, pulse, sample));
      });
    }
    if (ionosphere_) add_scatter(*ionosphere_, elements, out);
    if (!scene_.stream) return;
    for_each_code_sample(elements, Scatterer(),
                         [&](Index pulse, Index sample, Index i) { out[i] = code(pulse, sample); });
  }

  EchoScene scene_;
  std::vector<Scatterer> scatterers_;
  Index row_;
  std::vector<Complex64> chirp_ = chirp_of(scene_);
  std::optional<Ionosphere> ionosphere_;
  RandomField noise_{scene_.seed, kNoise};
  RandomField codes_{scene_.seed, kCode};
};

Attributes truth_of(const EchoScene& scene) {
  Attributes truth{{"sr", scene.gates.samples_per_unit},
                   {"sample_rate", scene.sample_rate},
                   {"carrier", scene.carrier},
                   {"ipp", scene.period},
                   {"baud", scene.baud},
                   {"noise_power", scene.noise_power},
                   {"seed", scene.seed},
                   {"range_walk", Index{scene.range_walk ? 1 : 0}},
                   {"target_count", length_of(scene.targets)},
                   {"line_count", length_of(scene.lines)}};
  if (scene.chirp) truth["chirp"] = *scene.chirp;
  const auto add_place = [&](const std::string& name, double range, double snr_db) {
    const auto delay = static_cast<double>(delay_of(scene, range));
    truth.insert({{name + "range", range},
                  {name + "range_m", kLightSpeed * delay / (2 * scene.sample_rate)},
                  {name + "snr_db", snr_db}});
  };
  for (Index i = 0; i < length_of(scene.targets); ++i) {
    const SimulatedTarget& target = scene.targets[i];
    const std::string name = fmt::format("target{}_", i);
    add_place(name, target.range, target.snr_db);
    truth.insert(
        {{name + "velocity", target.velocity}, {name + "acceleration", target.acceleration}});
  }
  for (Index i = 0; i < length_of(scene.lines); ++i) {
    const std::string name = fmt::format("line{}_", i);
    add_place(name, scene.lines[i].range, scene.lines[i].snr_db);
    truth[name + "frequency"] = scene.lines[i].frequency;
  }
  return truth;
}

Layout layout_of(const EchoScene& scene) {
  Layout layout{.rows = scene.pulses, .attributes = truth_of(scene)};
  layout.axes = {ranges_axis(scene.gates),
                 {"sample", scene.stream ? scene.pulses * scene.period : scene.samples},
                 {"code_sample", scene.code_length}};
  layout.datasets = {
      {"echo", ElementType::complex64, {"sample"}, {{"long_name", "received samples"}}},
      {"tx", ElementType::complex64, {"code_sample"}, {{"long_name", "transmitted code"}}},
      {"sr", ElementType::float64, {}, {{"long_name", "samples per range unit"}}, scene.pulses}};
  if (scene.pulses > 1 || scene.stream) layout.axes.push_back({"pulse", scene.pulses});
  if (scene.pulses > 1) {
    if (scene.chirp) layout.datasets[kTx].rows_per_entry = scene.pulses;
    if (!scene.chirp) layout.datasets[kTx].axes = {"pulse", "code_sample"};
    if (!scene.stream) layout.datasets[kEcho].axes = {"pulse", "sample"};
  }
  if (scene.stream) {
    layout.datasets.push_back({"pulse_start",
                               ElementType::int64,
                               {"pulse"},
                               {{"long_name", "sample at which the pulse starts"}}});
  }
  if (scene.ionosphere.wanted) {
    layout.datasets.push_back({"scatter_power",
                               ElementType::float64,
                               {"ranges"},
                               {{"long_name", "true power from one sample of delay"}},
                               scene.pulses});
    layout.datasets.push_back({"scatter_correlation",
                               ElementType::complex128,
                               {"code_sample"},
                               {{"long_name", "true ACF over that power, by lag in samples"}},
                               scene.pulses});
  }
  return layout;
}

void require_fit(const EchoScene& scene) {
  if (capped_product(scene.pulses, std::max(scene.samples, scene.period)) > Index{1} << 53) {
    throw UsageError("{} pulses of {} samples are too many", scene.pulses,
                     std::max(scene.samples, scene.period));
  }
  const Index room = scene.stream ? scene.period : std::min(scene.period, scene.samples);
  if (scene.code_length > room) {
    throw UsageError("the code's {} samples do not fit in a pulse of {}; lower --code-length",
                     scene.code_length, room);
  }
  if (std::abs(scene.chirp.value_or(0)) > scene.sample_rate) {
    throw UsageError(About{"chirp"}, "a chirp over {} Hz is wider than the sample rate of {} Hz",
                     *scene.chirp, scene.sample_rate);
  }
  const std::vector<double>& ranges = scene.gates.ranges;
  static_cast<void>(delay_of(scene, *std::max_element(ranges.begin(), ranges.end())));
}

}  // namespace

std::unique_ptr<Computation> simulate_echo(const EchoScene& scene) {
  require_fit(scene);
  return make_generator(layout_of(scene), EchoSamples(scene));
}

}  // namespace gpuproc
