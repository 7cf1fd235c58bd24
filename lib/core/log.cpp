#include "core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "core/text.hpp"

namespace gpuproc::log {
namespace {

std::atomic<Level> lowest_level{Level::info};

spdlog::logger make_logger() {
  spdlog::logger logger("gpuproc", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  // On a terminal, a message first wipes the progress bar from its line.
  logger.set_pattern(isatty(STDERR_FILENO) != 0 ? "\r\033[K%n: %v" : "%n: %v");
  return logger;
}

}  // namespace

void set_level(Level lowest) { lowest_level = lowest; }

Level level() { return lowest_level; }

void write(Level severity, std::string_view message) {
  if (severity < lowest_level) return;
  static spdlog::logger logger = make_logger();
  constexpr std::array kPrefixes{"", "", "warning: ", "error: "};
  const std::string line = kPrefixes.at(static_cast<std::size_t>(severity)) + printable(message);
  logger.log(spdlog::level::info, spdlog::string_view_t(line));
}

}  // namespace gpuproc::log
