#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

/// Messages to stderr. Only log.cpp includes spdlog, whose headers are slow to compile.
namespace gpuproc::log {

enum class Level { debug, info, warning, error };

void set_level(Level lowest);
[[nodiscard]] Level level();
void write(Level severity, std::string_view message);

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gpuproc::log
