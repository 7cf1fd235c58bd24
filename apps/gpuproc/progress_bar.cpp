#include "apps/gpuproc/progress_bar.hpp"

#include <unistd.h>

#include <cstdio>

#include "core/log.hpp"

namespace gpuproc {

ProgressBar::ProgressBar()
    : visible_(isatty(STDERR_FILENO) != 0 && log::level() <= log::Level::info) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::show(double fraction) {
  constexpr int kWidth = 30;
  const Clock::time_point now = Clock::now();
  if (!visible_ || now < next_drawing_ || fraction <= 0) return;
  next_drawing_ = now + std::chrono::milliseconds(100);
  const double elapsed = std::chrono::duration<double>(now - start_).count();
  const std::string line =
      fmt::format("\r\033[K[{:<{}}] {:3.0f}%  {:.0f} s left",
                  std::string(static_cast<std::size_t>(fraction * kWidth), '#'), kWidth,
                  100 * fraction, elapsed * (1 - fraction) / fraction);
  std::fputs(line.c_str(), stderr);
}

}  // namespace gpuproc
