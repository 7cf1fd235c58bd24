#pragma once

#include <string>
#include <vector>

#include "core/index.hpp"

namespace gpuproc {

enum class Window { rect, hann, hamming, blackman };

/// The names of the windows, for the options that choose one.
[[nodiscard]] const std::vector<std::pair<std::string, Window>>& window_names();

/// The names of window_names() and Blackman's, for a taper over range.
[[nodiscard]] std::vector<std::pair<std::string, Window>> range_window_names();

/// Symmetric, as NumPy's are. Empty if all would be 1.
[[nodiscard]] std::vector<float> window_weights(Window window, Index length);

}  // namespace gpuproc
