#include "ops/window.hpp"

#include <cmath>
#include <numbers>

namespace gpuproc {

const std::vector<std::pair<std::string, Window>>& window_names() {
  static const std::vector<std::pair<std::string, Window>> names{
      {"rect", Window::rect}, {"hann", Window::hann}, {"hamming", Window::hamming}};
  return names;
}

std::vector<std::pair<std::string, Window>> range_window_names() {
  std::vector<std::pair<std::string, Window>> names = window_names();
  names.emplace_back("blackman", Window::blackman);
  return names;
}

std::vector<float> window_weights(Window window, Index length) {
  if (window == Window::rect || length <= 1) return {};
  const double level = window == Window::hann ? 0.5 : 0.54;
  const double step = 2 * std::numbers::pi / static_cast<double>(length - 1);
  std::vector<float> weights(length);
  for (Index j = 0; j < length; ++j) {
    const double cosine = std::cos(step * static_cast<double>(j));
    weights[j] =
        static_cast<float>(window == Window::blackman ? (1 - cosine) * (0.34 - 0.16 * cosine)
                                                      : level - (1 - level) * cosine);
  }
  return weights;
}

}  // namespace gpuproc
