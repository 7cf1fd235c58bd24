#include "ops/polsar/simulate/coherent_stack.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "core/random.hpp"
#include "ops/polsar/series/series_output.hpp"

namespace gpuproc::polsar {
namespace {

constexpr double kWavelength = 0.0555;  // Sentinel-1's.
constexpr Index kFirstDay = 19'723;     // 2024-01-01
constexpr Index kRevisitDays = 12;
constexpr Index kPointSpacing = 50;
constexpr float kPointAmplitude = 30;

/// Dates n apart have the coherence `lasting` + `fading` * `memory`^n.
struct Cover {
  const char* name;
  float power;
  float lasting;
  float fading;
  float memory;
};

constexpr std::array<Cover, 2> kCovers{
    {{"fields", 1, 0.2F, 0.6F, 0.8F}, {"rock", 8, 0.5F, 0.4F, 0.9F}}};

/// A date's speckle follows from that of the one before, so a pixel's dates are made together.
class StackGenerator final : public Computation {
 public:
  explicit StackGenerator(const CoherentStack& stack) : stack_(stack) {
    const auto [rows, columns] = stack.shape;
    layout_ = {.rows = rows,
               .axes = {index_axis("row", rows, "row"), index_axis("column", columns, "column")},
               .attributes = {{"seed", stack.seed},
                              {"wavelength", kWavelength},
                              {"subsidence", stack.subsidence},
                              {"point_spacing", kPointSpacing}}};
    for (Index half = 0; half < 2; ++half) {
      const Cover& cover = kCovers[half];
      const Range own = share({0, columns}, 2, half);
      const std::string name = cover.name;
      layout_.attributes[name + "_columns"] = fmt::format("{}:{}", own.begin, own.end);
      layout_.attributes[name + "_coherence"] =
          fmt::format("{} + {} * {}^n", cover.lasting, cover.fading, cover.memory);
    }
    SeriesOutput output;
    for (Index date = 0; date < stack.dates; ++date)
      output.dates.push_back({(kFirstDay + kRevisitDays * date) * Date::kDay});
    add_date_axis(layout_, output, stack.dates);
    const std::vector<std::string> axes{"date", "row", "column"};
    layout_.datasets = {{.name = "VV",
                         .type = ElementType::complex64,
                         .axes = axes,
                         .attributes = {{"long_name", "scattering amplitude"}, {"units", "1"}},
                         .layers = stack.dates},
                        {.name = "true_phase",
                         .axes = axes,
                         .attributes = {{"long_name", "4 pi / wavelength times the approach"},
                                        {"units", "radians"}},
                         .layers = stack.dates}};
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    const Index bytes = SeriesResults(layout_, {0, tiling.rows}).bytes();
    return {.input = bytes, .output = bytes};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& device) const override {
    return [this, &device](Range rows, Index /*step*/, std::byte* input) -> Step {
      const SeriesResults results(layout_, rows);
      const Images<Complex64> samples = results.from<Complex64>(0, input);
      const Images<float> phases = results.from<float>(stack_.dates, input);
      const Index columns = stack_.shape.columns;
      device.pool().for_each_piece(rows.size() * columns, kKiB, [&](Range some) {
        for (Index i = some.begin; i < some.end; ++i) {
          fill_pixel(rows.begin + i / columns, i % columns, {samples.data + i, samples.pitch},
                     {phases.data + i, phases.pitch});
        }
      });
      const auto pass_on = [bytes = results.bytes()](const StepMemory& memory, Stream& stream) {
        stream.copy(memory.output, memory.input, bytes);
      };
      return {results.bytes(), pass_on, results.blocks()};
    };
  }

 private:
  /// The phase that a pixel gains from one date to the next. A longer path lowers it.
  [[nodiscard]] double phase_rate(Index row, Index column) const {
    const auto from_centre = [](Index place, Index size) {
      const Index centre = size / 2;
      return 5 * static_cast<double>(place - centre) / static_cast<double>(size);
    };
    const double distance =
        std::hypot(from_centre(row, stack_.shape.rows), from_centre(column, stack_.shape.columns));
    return -4 * std::numbers::pi / kWavelength * stack_.subsidence *
           std::exp(-distance * distance / 2) / static_cast<double>(stack_.dates - 1);
  }

  void fill_pixel(Index row, Index column, Images<Complex64> samples, Images<float> phases) const {
    const Cover& cover = kCovers[column < share({0, stack_.shape.columns}, 2, 0).end ? 0 : 1];
    const RandomField random(stack_.seed, row * stack_.shape.columns + column);
    const bool is_point =
        row % kPointSpacing == kPointSpacing / 2 && column % kPointSpacing == kPointSpacing / 2;
    const Complex64 lasting =
        random.noise(0) * std::sqrt(cover.lasting) + Complex64{is_point ? kPointAmplitude : 0, 0};
    Complex64 fading = random.noise(1);
    const double rate = phase_rate(row, column);
    for (Index date = 0; date < stack_.dates; ++date) {
      fading = fading * cover.memory +
               random.noise(2 * date + 2) * std::sqrt(1 - cover.memory * cover.memory);
      const Complex64 ground =
          lasting + fading * std::sqrt(cover.fading) +
          random.noise(2 * date + 3) * std::sqrt(1 - cover.lasting - cover.fading);
      const auto phase = static_cast<float>(rate * static_cast<double>(date));
      *samples[date] =
          ground * Complex64{std::cos(phase), std::sin(phase)} * std::sqrt(cover.power);
      *phases[date] = phase;
    }
  }

  CoherentStack stack_;
  Layout layout_;
};

}  // namespace

std::unique_ptr<Computation> make_coherent_stack(const CoherentStack& stack) {
  return std::make_unique<StackGenerator>(stack);
}

}  // namespace gpuproc::polsar
