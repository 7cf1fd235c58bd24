#include "ops/polsar/simulate/speckle.hpp"

#include <fmt/core.h>

#include <array>

#include "core/packing.hpp"
#include "core/random.hpp"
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

}  // namespace

std::unique_ptr<Computation> make_simulated_scene(Extent shape, Index seed, Index date,
                                                  Index change_date) {
  Layout layout{
      .rows = shape.rows,
      .axes = {index_axis("row", shape.rows, "row"), index_axis("column", shape.columns, "column")},
      .attributes = {{"seed", seed}}};
  for (const char* channel : kChannels) {
    layout.datasets.push_back({channel,
                               ElementType::complex64,
                               {"row", "column"},
                               {{"long_name", "scattering amplitude"}, {"units", "1"}}});
  }
  std::array<Index, 3> ends{};
  for (std::size_t i = 0; i < kRegions.size(); ++i) {
    const Range columns = share({0, shape.columns}, kRegions.size(), static_cast<Index>(i));
    const auto [t11, t22, t33] = kRegions[i].pauli_powers;
    const std::string name = kRegions[i].name;
    layout.attributes[name + "_columns"] = fmt::format("{}:{}", columns.begin, columns.end);
    layout.attributes[name + "_t3"] = fmt::format("diag({}, {}, {})", t11, t22, t33);
    ends[i] = columns.end;
  }
  const Range cleared = date >= change_date ? share({0, shape.rows}, 3, 1) : Range();
  if (date > 0) layout.attributes["date"] = date;
  if (date >= change_date)
    layout.attributes["cleared_rows"] = fmt::format("{}:{}", cleared.begin, cleared.end);
  const std::array fields{RandomField(seed, 3 * date), RandomField(seed, 3 * date + 1),
                          RandomField(seed, 3 * date + 2)};
  return make_generator(std::move(layout), [=](Index channel, Range pixels, std::byte* out) {
    Complex64* samples = Field<Complex64>().in(out);
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      const Index column = pixel % shape.columns;
      const Index row = pixel / shape.columns;
      const int last = row >= cleared.begin && row < cleared.end ? 0 : 2;
      const Region& region =
          kRegions[column < ends[1] ? static_cast<int>(column >= ends[0]) : last];
      const auto pauli = [&](int i) {
        return fields[i].noise(pixel) * (std::sqrt(region.pauli_powers[i]) * kHalfRoot2);
      };
      const bool cross = channel == 1 || channel == 2;
      *samples++ = cross ? pauli(2) : pauli(0) + pauli(1) * (channel == 0 ? 1.0F : -1.0F);
    }
  });
}

}  // namespace gpuproc::polsar
