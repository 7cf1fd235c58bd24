#include "ops/pulsed/simulate/echo.hpp"

#include "core/error.hpp"
#include "ops/generator.hpp"
#include "ops/pulsed/simulate/scatterers.hpp"
#include "ops/window.hpp"

namespace gpuproc {
namespace {

/// A low-pass filter with a gain of 1, whose taps span eight of its own periods; empty for none.
std::vector<float> receiver_taps(const EchoScene& scene) {
  if (!scene.band) return {};
  const double band = *scene.band / scene.sample_rate;
  const Index half = std::llround(8 / band);
  std::vector<float> taps = window_weights(Window::hamming, 2 * half + 1);
  for (Index k = -half; k <= half; ++k) {
    const double angle = std::numbers::pi * static_cast<double>(k);
    taps[half + k] *= static_cast<float>(k == 0 ? band : std::sin(band * angle) / angle);
  }
  return taps;
}

/// What one channel receives.
class EchoSamples {
 public:
  EchoSamples(const EchoScene& scene, Index channel)
      : scene_(scene),
        code_(scene),
        scatterers_(scene, channel),
        row_(scene.stream ? scene.period : scene.samples),
        first_noise_(channel * scene.pulses * row_) {
    if (!scene.ionosphere.wanted) return;
    ionosphere_.emplace(
        scene.ionosphere, scene.gates,
        Ionosphere::Radar{scene.code_length, scene.sample_rate, kSpeedOfLight / scene.carrier,
                          scene.noise_power, scene.seed});
  }

  [[nodiscard]] const std::optional<Ionosphere>& ionosphere() const { return ionosphere_; }

  /// `elements` count row after row.
  void echo(Range elements, Complex64* out) const {
    if (taps_.empty()) receive(elements, out);
    for (Index pulse = elements.begin / row_; pulse * row_ < elements.end; ++pulse) {
      const Range row = intersect(elements, shifted({0, row_}, pulse * row_));
      if (!taps_.empty()) receive_filtered(row, out + (row.begin - elements.begin));
      const Index sent_until =
          scene_.stream && !scene_.passive ? pulse * row_ + scene_.code_length : 0;
      for (Index i = row.begin; i < std::min(row.end, sent_until); ++i)
        out[i - elements.begin] = code_(pulse, i - pulse * row_);
    }
  }

 private:
  void add_scatter(const Ionosphere& ionosphere, Range elements, Complex64* out) const {
    const Range reach = intersect(ionosphere.reach(), {0, scene_.stream ? kHuge : row_});
    std::vector<Complex64> sent(scene_.code_length);
    for (Index pulse = std::max<Index>(0, elements.begin - reach.end) / row_;
         pulse < scene_.pulses && pulse * row_ < elements.end; ++pulse) {
      const Index start = pulse * row_;
      const Range some = intersect(reach, {elements.begin - start, elements.end - start});
      if (some.empty()) continue;
      for (Index j = 0; j < scene_.code_length; ++j) sent[j] = code_(pulse, j);
      ionosphere.add_echo(pulse, sent, some, out + (start + some.begin - elements.begin));
    }
  }

  /// Computes the received samples before the receiver's filter.
  void receive(Range elements, Complex64* out) const {
    const Complex64 offset = narrowed(scene_.dc);
    const auto deviation = static_cast<float>(std::sqrt(scene_.noise_power));
    for (Index i = 0; i < elements.size(); ++i) {
      out[i] =
          deviation > 0 ? noise_.noise(first_noise_ + elements.begin + i) * deviation : Complex64{};
      out[i] = out[i] + offset;
    }
    scatterers_.add(elements, out);
    if (ionosphere_) add_scatter(*ionosphere_, elements, out);
  }

  /// `elements` lie within one row, or in a stream.
  void receive_filtered(Range elements, Complex64* out) const {
    const Index half = length_of(taps_) / 2;
    const Range all{0, scene_.pulses * row_};
    const Range known = intersect({elements.begin - half, elements.end + half},
                                  scene_.stream ? all : piece(all, row_, elements.begin / row_));
    std::vector<Complex64> received(elements.size() + 2 * half);
    receive(known, &received[known.begin - elements.begin + half]);
    std::fill_n(out, elements.size(), Complex64{});
    for (Index k = 0; k <= 2 * half; ++k) {
      for (Index i = 0; i < elements.size(); ++i) out[i] = out[i] + received[i + k] * taps_[k];
    }
  }

  EchoScene scene_;
  SimulatedCodes code_;
  Scatterers scatterers_;
  Index row_;
  Index first_noise_;
  std::vector<float> taps_ = receiver_taps(scene_);
  std::optional<Ionosphere> ionosphere_;
  RandomField noise_{scene_.seed, kNoise};
};

/// The values of a scene's datasets.
class SceneValues {
 public:
  SceneValues(const EchoScene& scene, const Layout& layout) : scene_(scene), code_(scene) {
    for (const Dataset& dataset : layout.datasets) names_.push_back(dataset.name);
    for (Index channel = 0; channel < scene.channels; ++channel)
      channels_.emplace_back(scene, channel);
  }

  void operator()(Index dataset, Range elements, std::byte* out) const {
    const std::string& name = names_[dataset];
    const auto fill = [&](const auto& value) {
      auto* values = reinterpret_cast<decltype(value(0))*>(out);
      for (Index i = elements.begin; i < elements.end; ++i) *values++ = value(i);
    };
    const std::optional<Ionosphere>& ionosphere = channels_.front().ionosphere();
    if (name == "echo") echo(elements, reinterpret_cast<Complex64*>(out));
    if (name == "tx" || name == "reference")
      fill([&](Index i) { return code_(i / scene_.code_length, i % scene_.code_length); });
    if (name == "sr") fill([&](Index) { return scene_.gates.samples_per_unit; });
    if (name == "pulse_start") fill([&](Index i) { return i * scene_.period; });
    if (name == "scatter_power") fill([&](Index i) { return ionosphere.value().power(i); });
    if (name == "scatter_correlation")
      fill([&](Index i) { return ionosphere.value().correlation(i); });
    if (name != "antennas") return;
    fill([&](Index i) {
      return i % 3 == 0 ? static_cast<double>(i) / 6 * kSpeedOfLight / scene_.carrier : 0.0;
    });
  }

 private:
  /// The array is (pulse, channel, sample), or for a stream (sample, channel).
  void echo(Range elements, Complex64* out) const {
    const Index count = scene_.channels;
    if (count == 1) return channels_.front().echo(elements, out);
    const Index run = scene_.stream ? 1 : scene_.samples;
    const Range turns{elements.begin / (run * count), divide_up(elements.end, run * count)};
    std::vector<Complex64> own(turns.size() * run);
    for (Index channel = 0; channel < count; ++channel) {
      const auto part_in = [&](Index turn) {
        return intersect(elements, shifted({0, run}, (turn * count + channel) * run));
      };
      if (turns.size() == 1 && part_in(turns.begin).empty()) continue;
      channels_[channel].echo({turns.begin * run, turns.end * run}, own.data());
      for (Index turn = turns.begin; turn < turns.end; ++turn) {
        const Range part = part_in(turn);
        if (!part.empty())
          std::copy_n(&own[(turn - turns.begin) * run + part.begin % run], part.size(),
                      out + (part.begin - elements.begin));
      }
    }
  }

  EchoScene scene_;
  SimulatedCodes code_;
  std::vector<std::string> names_;
  std::vector<EchoSamples> channels_;
};

Attributes truth_of(const EchoScene& scene) {
  Attributes truth{{"sr", scene.gates.samples_per_unit},
                   {"sample_rate", scene.sample_rate},
                   {"carrier", scene.carrier},
                   {"ipp", scene.period},
                   {"baud", scene.baud},
                   {"noise_power", scene.noise_power},
                   {"seed", scene.seed},
                   {"range_walk", Index{scene.no_range_walk ? 0 : 1}},
                   {"target_count", length_of(scene.targets)},
                   {"line_count", length_of(scene.lines)}};
  if (scene.chirp) truth["chirp"] = *scene.chirp;
  if (scene.sweep_rate) truth["sweep_rate"] = *scene.sweep_rate;
  const auto add_place = [&](const std::string& name, double range, double snr_db) {
    const double delay = simulated_delay(scene, range);
    truth.insert({{name + "range", range},
                  {name + "range_m", scene.range_per_second() * delay * scene.delay_seconds()},
                  {name + "snr_db", snr_db}});
  };
  for (Index i = 0; i < length_of(scene.targets); ++i) {
    const SimulatedTarget& target = scene.targets[i];
    const std::string name = fmt::format("target{}_", i);
    add_place(name, target.range, target.snr_db);
    truth.insert(
        {{name + "velocity", target.velocity}, {name + "acceleration", target.acceleration}});
    if (i < length_of(scene.directions)) truth[name + "direction_x"] = scene.directions[i].x;
  }
  for (Index i = 0; i < length_of(scene.lines); ++i) {
    const std::string name = fmt::format("line{}_", i);
    add_place(name, scene.lines[i].range, scene.lines[i].snr_db);
    truth[name + "frequency"] = scene.lines[i].frequency;
  }
  return truth;
}

void add_channels(const EchoScene& scene, Layout& layout) {
  std::vector<std::string>& axes = layout.datasets.front().axes;
  axes.insert(axes.end() - (scene.stream ? 0 : 1), "channel");
  layout.axes.insert(layout.axes.end(), {{"channel", scene.channels}, {"coordinate", 3}});
  layout.datasets.push_back({"antennas",
                             ElementType::float64,
                             {"channel", "coordinate"},
                             {{"long_name", "x, y and z of each antenna"}, {"units", "m"}},
                             scene.pulses});
}

Layout layout_of(const EchoScene& scene) {
  enum : Index { kEcho, kTx };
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
  if (scene.channels > 1) add_channels(scene, layout);
  if (scene.passive) {
    layout.datasets[kTx] = {"reference",
                            ElementType::complex64,
                            {"sample"},
                            {{"long_name", "what the transmitter sent"}}};
  }
  if (scene.sweep_rate) layout.datasets.erase(layout.datasets.begin() + kTx);
  return layout;
}

void require_fit(const EchoScene& scene) {
  if (capped_product(capped_product(scene.pulses, scene.channels),
                     std::max(scene.samples, scene.period)) > Index{1} << 53) {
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
  if (scene.ionosphere.wanted && (scene.sweep_rate || scene.passive)) {
    throw UsageError(About{"ionosphere"}, "--ionosphere needs a pulsed radar");
  }
  if (scene.directions.size() > scene.targets.size()) {
    throw UsageError(About{"direction"}, "--direction is given more often than --target");
  }
  constexpr double kNarrowest = 1e-3;
  if (scene.band &&
      (*scene.band > scene.sample_rate || *scene.band < kNarrowest * scene.sample_rate)) {
    throw UsageError(About{"band"}, "--band must be from {} to {} Hz, at this sample rate",
                     kNarrowest * scene.sample_rate, scene.sample_rate);
  }
  const std::vector<double>& ranges = scene.gates.ranges;
  static_cast<void>(simulated_delay(scene, *std::max_element(ranges.begin(), ranges.end())));
}

}  // namespace

std::unique_ptr<Computation> simulate_echo(const EchoScene& scene) {
  require_fit(scene);
  const Layout layout = layout_of(scene);
  return make_generator(layout, SceneValues(scene, layout));
}

}  // namespace gpuproc
