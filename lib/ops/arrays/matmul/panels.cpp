#include "ops/arrays/matmul/panels.hpp"

#include <cmath>

namespace gpuproc {
namespace {

constexpr Index kTile = 64;
constexpr Index kRoomPerPanel = 16;
constexpr Index kLargestPanel = 4 * kMiB;
/// A GPU adds a dot product's terms one after another, so its rounding error grows with their
/// number. Sums of panels this long stay well within 1e-5 in single precision.
constexpr Index kLongestSum = 8192;
constexpr Index kWidestResidentPanel = 16384;

}  // namespace

Index balanced(Index total, Index most) {
  const Index even = divide_up(total, divide_up(total, most));
  for (const Index multiple : {2 * kTile, kTile, Index{8}}) {
    if (round_up(even, multiple) <= most) return round_up(even, multiple);
  }
  return even;
}

Panels ProductSizes::panels(Tiling tiling) const {
  // The planner gives up all depth before any rows; this floor keeps tall chunks from crawling
  // through B an element at a time.
  const Index least_side = std::min(tiling.rows, kTile / 2);
  const Index area =
      std::clamp(tiling.depth / kRoomPerPanel, least_side * least_side, kLargestPanel);
  if (tiling.depth >= full_depth() && columns <= std::numeric_limits<int>::max()) {
    return {.columns = std::min(columns, std::max(kWidestResidentPanel, area / inner)),
            .inner = std::min(inner, kLongestSum),
            .b_resident = true,
            .b_per_step = std::min(area, full_depth())};
  }
  // Four times as wide as deep: it is the tile of C that fills a GPU, and that saves reading.
  const auto side = static_cast<Index>(std::sqrt(static_cast<double>(area)));
  const Index depth = std::max<Index>(side / 2, 1);
  return {.columns = std::min({columns, area, std::max(2 * side, area / inner)}),
          .inner = std::min({inner, kLongestSum, std::max(depth, area / columns)}),
          .b_per_step = std::min(area, full_depth())};
}

KeptFields::KeptFields(const ProductSizes& sizes, Tiling tiling, Backend backend) {
  const Panels cut = sizes.panels(tiling);
  // cuBLAS needs 16 KiB, and gains from more where it splits a long sum for a small result.
  const Index wanted = std::clamp(cut.b_per_step * size_of(sizes.type) / 2, 16 * kKiB, 32 * kMiB);
  workspace = packing.add<std::byte>(backend == Backend::cuda ? round_up(wanted, kKiB) : 0);
  b = packing.add<std::byte>(cut.b_resident ? sizes.full_depth() : 0, size_of(sizes.type));
}

Footprint ProductSizes::footprint(Tiling tiling, Backend backend) const {
  const Panels cut = panels(tiling);
  return {
      .input =
          PanelFields(type, cut.b_per_step, capped_product(tiling.rows, cut.inner)).packing.bytes(),
      .output = capped_product(tiling.rows, cut.columns * size_of(type)),
      .resident = KeptFields(*this, tiling, backend).packing.bytes()};
}

Tiling ProductSizes::preferred_tiling(Backend backend, Index budget) const {
  const auto fits = [&](Tiling tiling) {
    const Plan overlapped{
        .input_slots = kSlots, .output_slots = kSlots, .footprint = footprint(tiling, backend)};
    return overlapped.working_bytes() <= budget;
  };

  // Thin products are bound by copying, and want small slots; thick ones need about a thousand
  // rows to give each multiprocessor many tiles.
  const Panels whole = panels({1, full_depth()});
  const Index slot = std::clamp(std::min(whole.columns, whole.inner) * 3 * kKiB, kMiB, 16 * kMiB);
  const Index wanted = std::clamp<Index>(slot / (whole.columns + whole.inner), 1, rows);
  const Index beside_b = largest_fitting(wanted, [&](Index n) { return fits({n, full_depth()}); });
  if (beside_b >= std::min(wanted, kTile / 4)) return {balanced(rows, beside_b), full_depth()};

  // A is read once for each panel of columns and B once for each chunk, so the tile of C is square.
  const auto square = [&](Index side) {
    return Tiling{std::min(side, rows),
                  std::clamp<Index>(kRoomPerPanel * side * side / 4, 1, full_depth())};
  };
  const Index side = largest_fitting(4096, [&](Index n) { return fits(square(n)); });
  const Index chunk_rows = balanced(rows, std::clamp<Index>(side, 1, rows));
  const Index depth = largest_fitting(full_depth(), [&](Index n) { return fits({chunk_rows, n}); });
  return {chunk_rows, std::max<Index>(depth, 1)};
}

}  // namespace gpuproc
