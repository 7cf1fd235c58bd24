#pragma once

#include <vector>

#include "io/map/dates.hpp"
#include "ops/operation.hpp"
#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

struct ChangeTest {
  double looks = 1;  ///< The equivalent looks of each matrix, after the averaging.
  double significance = 0.01;
  /// Each interval is a plane of its own, `changed_1` and so on. Otherwise they are the layers of
  /// `changed`, and are also packed into `changed_bits`.
  bool as_planes = false;
  /// If not null, an image of each pixel's speckle variance over that at which it has `looks`.
  SourcePtr relative_variance;
  std::vector<Date> dates;  ///< If they are known, they name the planes and become an axis.
};

/// The row pass over two or more `dates` of one shape and kind.
[[nodiscard]] std::unique_ptr<Computation> make_change(const std::vector<Scene>& dates,
                                                       const Averaging& averaging,
                                                       const ChangeTest& test);

/// The shards of release 0.2.0 hold only `changed_bits`. This makes `changed` of those.
void add_changed(PassContext& job);

[[nodiscard]] Operation change_operation();

}  // namespace gpuproc::polsar
