#include "ops/polsar/simulate/speckle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "core/random.hpp"
#include "core/shape.hpp"
#include "kernels/covariance/matrix.hpp"
#include "ops/generator.hpp"

namespace gpuproc::polsar {
namespace {

struct Region {
  const char* name;
  std::array<float, 3> pauli_powers;  ///< T3 is diagonal.
};

constexpr std::array<Region, 3> kRegions{{{"surface", {1.0F, 0.02F, 0.005F}},
                                          {"double_bounce", {0.04F, 1.5F, 0.01F}},
                                          {"volume", {0.5F, 0.25F, 0.25F}}}};
constexpr std::array kChannels{"HH", "HV", "VH", "VV"};

/// The reflectivity of each pixel, before the radar's response spreads it.
class Scatterers {
 public:
  explicit Scatterers(const SimulatedScene& scene)
      : scene_(scene),
        fields_{RandomField(scene.seed, 3 * scene.date),
                RandomField(scene.seed, 3 * scene.date + 1),
                RandomField(scene.seed, 3 * scene.date + 2)},
        texture_field_(scene.seed, -1) {}

  [[nodiscard]] Range columns_of(Index region) const {
    return share({0, scene_.shape.columns}, kRegions.size(), region);
  }
  [[nodiscard]] Range cleared_rows() const {
    return scene_.date >= scene_.change_date ? share({0, scene_.shape.rows}, 3, 1) : Range();
  }

  /// Beyond its edges, the scene repeats.
  void fill_row(Index channel, Index row, Range columns, Complex64* out) const {
    const auto wrapped = [](Index i, Index size) { return (i % size + size) % size; };
    row = wrapped(row, scene_.shape.rows);
    const int last = row >= cleared_rows().begin && row < cleared_rows().end ? 0 : 2;
    const std::array ends{columns_of(0).end, columns_of(1).end};
    Index column = wrapped(columns.begin, scene_.shape.columns);
    for (Index i = 0; i < columns.size(); ++i) {
      const Index pixel = row * scene_.shape.columns + column;
      const Region& region =
          kRegions[column < ends[1] ? static_cast<int>(column >= ends[0]) : last];
      const auto pauli = [&](int k) {
        return fields_[k].noise(pixel) * (std::sqrt(region.pauli_powers[k]) * kHalfRoot2);
      };
      const bool cross = channel == 1 || channel == 2;
      out[i] = cross ? pauli(2) : pauli(0) + pauli(1) * (channel == 0 ? 1.0F : -1.0F);
      if (scene_.texture) out[i] = out[i] * std::sqrt(texture_at(pixel));
      if (++column == scene_.shape.columns) column = 0;
    }
  }

 private:
  [[nodiscard]] float texture_at(Index pixel) const {
    std::minstd_rand engine(texture_field_.bits(pixel) >> 33U);
    return static_cast<float>(
        std::gamma_distribution(*scene_.texture, 1 / *scene_.texture)(engine));
  }

  SimulatedScene scene_;
  std::array<RandomField, 3> fields_;
  RandomField texture_field_;
};

/// The response to one scatterer, with a power of 1. Its band is weighted as Sentinel-1's is.
std::vector<float> response(double oversampling) {
  if (oversampling == 1) return {1};
  constexpr double kHamming = 0.75;
  const auto sinc = [](double x) {
    return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
  };
  const auto reach = static_cast<Index>(std::ceil(4 * oversampling));
  std::vector<float> taps;
  double power = 0;
  for (Index i = -reach; i <= reach; ++i) {
    const double x = static_cast<double>(i) / oversampling;
    taps.push_back(
        static_cast<float>(kHamming * sinc(x) + (1 - kHamming) / 2 * (sinc(x - 1) + sinc(x + 1))));
    power += std::pow(taps.back(), 2);
  }
  for (float& tap : taps) tap /= static_cast<float>(std::sqrt(power));
  return taps;
}

/// Fills `out` with a box of the focused image.
void focus(const Scatterers& scatterers, Index channel, const Box& box,
           const std::vector<float>& down, const std::vector<float>& across, Complex64* out) {
  const Extent size{box.count[0], box.count[1]};
  const Extent reach{length_of(down) / 2, length_of(across) / 2};
  std::vector<Complex64> line(size.columns + 2 * reach.columns);
  std::vector<Complex64> spread(size.columns);
  std::fill_n(out, size.rows * size.columns, Complex64{0, 0});
  for (Index row = -reach.rows; row < size.rows + reach.rows; ++row) {
    const Index first = box.start[1] - reach.columns;
    scatterers.fill_row(channel, box.start[0] + row, {first, first + length_of(line)}, line.data());
    std::ranges::fill(spread, Complex64{0, 0});
    for (Index tap = 0; tap < length_of(across); ++tap) {
      for (Index i = 0; i < size.columns; ++i) spread[i] = spread[i] + line[i + tap] * across[tap];
    }
    const Range reached = intersect({row - reach.rows, row + reach.rows + 1}, {0, size.rows});
    for (Index to = reached.begin; to < reached.end; ++to) {
      Complex64* sums = out + to * size.columns;
      const float tap = down[to - row + reach.rows];
      for (Index i = 0; i < size.columns; ++i) sums[i] = sums[i] + spread[i] * tap;
    }
  }
}

}  // namespace

std::unique_ptr<Computation> make_simulated_scene(const SimulatedScene& scene) {
  const Extent shape = scene.shape;
  const Scatterers scatterers(scene);
  Layout layout{
      .rows = shape.rows,
      .axes = {index_axis("row", shape.rows, "row"), index_axis("column", shape.columns, "column")},
      .attributes = {{"seed", scene.seed}}};
  for (const char* channel : kChannels) {
    layout.datasets.push_back({channel,
                               ElementType::complex64,
                               {"row", "column"},
                               {{"long_name", "scattering amplitude"}, {"units", "1"}}});
  }
  for (std::size_t i = 0; i < kRegions.size(); ++i) {
    const Range columns = scatterers.columns_of(static_cast<Index>(i));
    const auto [t11, t22, t33] = kRegions[i].pauli_powers;
    const std::string name = kRegions[i].name;
    layout.attributes[name + "_columns"] = fmt::format("{}:{}", columns.begin, columns.end);
    layout.attributes[name + "_t3"] = fmt::format("diag({}, {}, {})", t11, t22, t33);
  }
  if (scene.date > 0) layout.attributes["date"] = scene.date;
  if (const Range cleared = scatterers.cleared_rows(); scene.date >= scene.change_date) {
    layout.attributes["cleared_rows"] = fmt::format("{}:{}", cleared.begin, cleared.end);
  }
  const Oversampling over = scene.oversampling.value_or(Oversampling());
  const auto generate = [=, down = response(over.rows), across = response(over.columns)](
                            Index channel, Range pixels, std::byte* out) {
    for_each_box({shape.rows, shape.columns}, pixels, [&](const Box& box, Index before) {
      focus(scatterers, channel, box, down, across, reinterpret_cast<Complex64*>(out) + before);
    });
  };
  return make_generator(std::move(layout), generate);
}

}  // namespace gpuproc::polsar
