#include "ops/pulsed/simulate/echo.hpp"

#include "core/error.hpp"
#include "ops/generator.hpp"
#include "ops/pulsed/simulate/scatterers.hpp"
#include "ops/window.hpp"

namespace gpuproc {
namespace {

enum DatasetNumber : Index { kEcho, kTx, kSr };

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

class EchoSamples {
 public:
  explicit EchoSamples(const EchoScene& scene)
      : scene_(scene),
        code_(scene),
        scatterers_(scene),
        row_(scene.stream ? scene.period : scene.samples) {
    if (!scene.ionosphere.wanted) return;
    ionosphere_.emplace(
        scene.ionosphere, scene.gates,
        Ionosphere::Radar{scene.code_length, scene.sample_rate, kSpeedOfLight / scene.carrier,
                          scene.noise_power, scene.seed});
  }

  void operator()(Index dataset, Range elements, std::byte* out) const {
    auto* samples = reinterpret_cast<Complex64*>(out);
    if (dataset == kEcho) echo(elements, samples);
    if (dataset == kSr) *reinterpret_cast<double*>(out) = scene_.gates.samples_per_unit;
    for (Index i = elements.begin; dataset == kTx && i < elements.end; ++i) {
      *samples++ = code_(i / scene_.code_length, i % scene_.code_length);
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

  /// Before the receiver's filter.
  void receive(Range elements, Complex64* out) const {
    const Complex64 offset = narrowed(scene_.dc);
    const auto deviation = static_cast<float>(std::sqrt(scene_.noise_power));
    for (Index i = 0; i < elements.size(); ++i) {
      out[i] = deviation > 0 ? noise_.noise(elements.begin + i) * deviation : Complex64{};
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

  void echo(Range elements, Complex64* out) const {
    if (taps_.empty()) receive(elements, out);
    for (Index pulse = elements.begin / row_; pulse * row_ < elements.end; ++pulse) {
      const Range row = intersect(elements, shifted({0, row_}, pulse * row_));
      if (!taps_.empty()) receive_filtered(row, out + (row.begin - elements.begin));
      const Index sent_until = scene_.stream ? pulse * row_ + scene_.code_length : 0;
      for (Index i = row.begin; i < std::min(row.end, sent_until); ++i)
        out[i - elements.begin] = code_(pulse, i - pulse * row_);
    }
  }

  EchoScene scene_;
  SimulatedCodes code_;
  Scatterers scatterers_;
  Index row_;
  std::vector<float> taps_ = receiver_taps(scene_);
  std::optional<Ionosphere> ionosphere_;
  RandomField noise_{scene_.seed, kNoise};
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
  const auto add_place = [&](const std::string& name, double range, double snr_db) {
    const double delay = simulated_delay(scene, range);
    truth.insert({{name + "range", range},
                  {name + "range_m", kSpeedOfLight * delay / (2 * scene.sample_rate)},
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
  return make_generator(layout_of(scene), EchoSamples(scene));
}

}  // namespace gpuproc
