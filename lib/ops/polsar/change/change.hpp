#pragma once

#include <vector>

#include "io/map/dates.hpp"
#include "ops/operation.hpp"
#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

struct ChangeTest {
  double looks = 1;  ///< Of each matrix after the averaging.
  double significance = 0.01;
  /// Each interval is a plane of its own, `changed_1` and so on. Otherwise they are packed into
  /// `changed_bits`, from which add_changed() makes `changed`.
  bool as_planes = false;
  /// If not null, an image of each pixel's speckle variance over that at which it has `looks`.
  SourcePtr relative_variance;
  std::vector<Date> dates;  ///< If they are known, they name the planes and become an axis.
};

/// The row pass over two or more `dates` of one shape and kind.
[[nodiscard]] std::unique_ptr<Computation> make_change(const std::vector<Scene>& dates,
                                                       const Averaging& averaging,
                                                       const ChangeTest& test);

/// `changed` is (interval, row, column), which no part of the rows could hold a stretch of.
void add_changed(PassContext& job);

[[nodiscard]] Operation change_operation();

}  // namespace gpuproc::polsar
