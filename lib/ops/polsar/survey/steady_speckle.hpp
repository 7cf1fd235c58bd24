#pragma once

#include <span>
#include <vector>

#include "core/thread_pool.hpp"
#include "ops/polsar/survey/log_image.hpp"
#include "ops/polsar/survey/speckle.hpp"

namespace gpuproc::polsar {

/// One tile at two dates, in one channel, or in two whose speckle is independent.
struct DatePair {
  std::vector<LogImage> earlier;
  /// The ratios of the later date to the earlier. The first image has the weights.
  std::vector<LogImage> ratios;
};

/// Changes of a few pixels raise the contrast in the ratio of two dates, from which `of_ratios` was
/// measured, and pass for coarser speckle of fewer looks. Three other measures cancel the lasting
/// ground too, and each is blind to one kind of change: the contrast that the ratio shares with the
/// earlier date; that which it shares with the later date; and that in which two channels' ratios
/// differ. Returns the speckle by one that shows it clearly finer, and else `of_ratios`.
[[nodiscard]] Speckle steady_speckle(std::span<const DatePair> pairs, const Speckle& of_ratios,
                                     ThreadPool& pool);

}  // namespace gpuproc::polsar
