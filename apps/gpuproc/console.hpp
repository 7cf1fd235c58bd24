#pragma once

#include <chrono>

#include "core/log.hpp"
#include "options/option_table.hpp"

/// All that the program prints. Only console.cpp includes spdlog, whose headers are slow to
/// compile.
namespace gpuproc {

/// Writes a line to stdout at once. A closed stdout loses the line, never the job.
void print_line(std::string_view line);

/// Writes the messages that -q and -v let through to stderr.
[[nodiscard]] const log::Listener& stderr_log();

struct ConsoleOptions {
  bool json = false;
  bool quiet = false;
  bool verbose = false;

  void declare_json(OptionTable& table);
  void declare_quiet(OptionTable& table, const char* help = "Log only warnings and errors");
  void declare_all(OptionTable& table);
  void set_log_level() const;
};

/// A bar on stderr, drawn only if that is a terminal and logging is not quiet. It leaves no trace.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double fraction);

 private:
  using Clock = std::chrono::steady_clock;

  bool visible_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_ = start_;
};

}  // namespace gpuproc
