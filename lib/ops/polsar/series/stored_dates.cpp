#include "ops/polsar/series/stored_dates.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc::polsar {

static bool has_plain_rows(const Scene& scene) {
  const auto is_row_major = [](const SourcePtr& array) {
    return array->stored_order() == Order::row_major;
  };
  const ContextPtr& context = scene.context;
  return (!context || (!context->cache.has_chunks() && !context->fetching)) &&
         std::ranges::all_of(scene.arrays(), is_row_major);
}

std::optional<StoredDates> StoredDates::of(std::span<const Scene> scenes,
                                           const Averaging& averaging, bool for_averages) {
  if (!std::ranges::all_of(scenes, has_plain_rows)) return std::nullopt;
  const log::Scope quiet(nullptr);  // Each date's own computation says what there is to say.
  const Averaging crop = fitted(averaging, scenes.front());
  StoredDates dates;
  dates.first_row_ = crop.rows.begin;
  for (const Scene& scene : scenes)
    dates.readers_.emplace_back(scene, crop.kind, crop.columns, for_averages);
  return dates;
}

Index StoredDates::bytes_of_date(Index rows) const {
  Packing packing;
  static_cast<void>(readers_.front().declare(packing, rows));
  // An odd number of cache lines, so that the dates do not all fall in one cache set.
  return round_up(packing.bytes(), 128) | 128;
}

Index StoredDates::bytes(Index rows) const {
  return capped_product(bytes_of_date(rows), length_of(readers_));
}

StackedDates StoredDates::read(Batch batch, std::byte* stack, ThreadPool& pool) const {
  Packing packing;
  const std::vector<PixelField> planes = readers_.front().declare(packing, batch.rows.size());
  const Index pitch = bytes_of_date(batch.rows.size());
  for (Index i = 0; i < batch.dates.size(); ++i) {
    static_cast<void>(readers_[batch.dates.begin + i].read(shifted(batch.rows, first_row_), planes,
                                                           stack + i * pitch, pool));
  }
  return {batch, planes.front().in(stack), pitch / Index{sizeof(float)},
          planes.size() > 1 ? floats_between(planes[0], planes[1]) : 0};
}

}  // namespace gpuproc::polsar
