#pragma once

#include <optional>
#include <span>

#include "ops/polsar/matrices/averaging.hpp"

/// The number of looks that a filter or a test works with, from the options, the input's record and
/// a survey of its speckle. Where pixels are independent and the survey agrees with the record, the
/// record stands.
namespace gpuproc::polsar {

/// What the options say. The functions below fill in the rest, and log what they measured.
struct Looks {
  std::optional<double> of_pixel;  ///< The equivalent looks of one pixel of the input.
  /// The equivalent looks of the matrices as they are filtered or tested.
  std::optional<double> equivalent;
};

/// Gives refined Lee or non-local means their looks, and the settings that follow from those.
/// Throws UsageError if non-local means lack matrices of full rank.
void complete_filter(const Scene& scene, Averaging& averaging, Looks& looks);

/// Fills in the looks for the omnibus test; `relative_variance` is as in Sample. Throws UsageError
/// if the matrices lack full rank, or if the dates are too small to show looks that they do not
/// record.
void complete_series(std::span<const Scene> dates, const Averaging& averaging,
                     const SourcePtr& relative_variance, Looks& looks);

/// The boxcar that gives single looks about 40 equivalent looks, as many along each axis.
[[nodiscard]] Extent boxcar_for_full_rank(const Scene& scene, const Averaging& averaging);

}  // namespace gpuproc::polsar
