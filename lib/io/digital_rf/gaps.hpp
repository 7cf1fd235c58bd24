#pragma once

#include <vector>

#include "io/digital_rf/channel.hpp"

namespace gpuproc::digital_rf {

/// What is missing within a channel's bounds. So that a survey of any recording takes seconds,
/// only missing files are found everywhere; index jumps and fill values, in the first files.
struct GapSurvey {
  std::vector<Range> first_gaps;
  Index gap_count = 0;
  Index missing_samples = 0;
  Index files = 0;
  Index files_with_index_read = 0;
  Index files_with_values_read = 0;
};

/// Fill values are looked for in subchannel 0; a recorder writes them to all alike.
[[nodiscard]] GapSurvey survey_gaps(const Channel& channel);

}  // namespace gpuproc::digital_rf
