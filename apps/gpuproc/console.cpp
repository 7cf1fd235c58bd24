#include "apps/gpuproc/console.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>

#include "apps/gpuproc/process.hpp"

namespace gpuproc {
namespace {

std::atomic<log::Level> lowest_level{log::Level::info};

spdlog::logger make_logger() {
  spdlog::logger logger("gpuproc", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  // On a terminal, a message first wipes the progress bar from its line.
  logger.set_pattern(isatty(STDERR_FILENO) != 0 ? "\r\033[K%n: %v" : "%n: %v");
  return logger;
}

void write_to_stderr(log::Level severity, std::string_view message) {
  if (severity < lowest_level) return;
  static spdlog::logger logger = make_logger();
  constexpr std::array kPrefixes{"", "", "warning: ", "error: "};
  const std::string line = kPrefixes.at(static_cast<std::size_t>(severity)) + printable(message);
  logger.log(spdlog::level::info, spdlog::string_view_t(line));
}

}  // namespace

void print_line(std::string_view line) {
  const std::string whole = std::string(line) + '\n';
  std::fwrite(whole.data(), 1, whole.size(), stdout);
  std::fflush(stdout);
}

const log::Listener& stderr_log() {
  static const log::Listener listener = write_to_stderr;
  return listener;
}

void ConsoleOptions::declare_json(OptionTable& table) {
  Option& option = table.flag("json", json, "Print one JSON object on stdout");
  option.set = [this, store = option.set](const std::string& text) {
    store(text);
    report_failures_as_json(json);
  };
}

void ConsoleOptions::declare_quiet(OptionTable& table, const char* help) {
  table.flag("quiet", quiet, help).short_name = 'q';
}

void ConsoleOptions::declare_all(OptionTable& table) {
  table.section("Output");
  declare_json(table);
  declare_quiet(table);
  table.flag("verbose", verbose, "Log the plan and the time of each stage").short_name = 'v';
}

void ConsoleOptions::set_log_level() const {
  if (quiet) lowest_level = log::Level::warning;
  if (verbose) lowest_level = log::Level::debug;
}

ProgressBar::ProgressBar()
    : visible_(isatty(STDERR_FILENO) != 0 && lowest_level <= log::Level::info) {}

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
