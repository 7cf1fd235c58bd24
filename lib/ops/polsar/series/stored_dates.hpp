#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/polsar/inputs/scene_reader.hpp"
#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

/// Some dates, and the rows of them that are on the device together.
struct Batch {
  Range dates;
  Range rows;
};

/// A batch on the device. Each date has dense planes.
struct StackedDates {
  Batch batch;
  const float* data;  ///< The first plane of the first date.
  Index date_pitch;   ///< This and the next count floats.
  Index plane_pitch;
};

/// Reads dates straight into a stack on the host, for kernels that take their arrays as planes.
class StoredDates {
 public:
  /// `averaging` gives the crop and the kind. Nothing unless a few rows are cheap to read in any
  /// order, as those of a compressed file are not.
  [[nodiscard]] static std::optional<StoredDates> of(std::span<const Scene> scenes,
                                                     const Averaging& averaging, bool for_averages);

  /// The size of a stack that holds `rows` rows of all dates.
  [[nodiscard]] Index bytes(Index rows) const;
  /// The batch's rows count from the start of the crop.
  [[nodiscard]] StackedDates read(Batch batch, std::byte* stack, ThreadPool& pool) const;

 private:
  [[nodiscard]] Index bytes_of_date(Index rows) const;

  std::vector<SceneReader> readers_;
  Index first_row_ = 0;
};

}  // namespace gpuproc::polsar
