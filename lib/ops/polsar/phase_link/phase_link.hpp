#pragma once

#include <vector>

#include "ops/operation.hpp"
#include "ops/polsar/matrices/averaging.hpp"
#include "ops/polsar/series/series_output.hpp"

namespace gpuproc::polsar {

struct PhaseLinking {
  enum class Method { emi, evd };

  Extent window{15, 29};
  Extent strides;
  double significance = 0.001;  ///< The chance that an alike neighbour is left out.
  Method method = Method::emi;
  Index ministack = 30;  ///< The most dates that are linked at once.
  SeriesOutput output;
};

/// Each of the `dates` is one complex channel. Of `crop`, only the rows and columns count.
[[nodiscard]] std::unique_ptr<Computation> make_phase_link(const std::vector<Scene>& dates,
                                                           const Averaging& crop,
                                                           const PhaseLinking& linking);

[[nodiscard]] Operation phase_link_operation();

}  // namespace gpuproc::polsar
