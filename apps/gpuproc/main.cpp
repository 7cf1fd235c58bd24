#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/console.hpp"
#include "apps/gpuproc/process.hpp"
#include "core/version.hpp"
#include "io/container.hpp"

namespace gpuproc {
namespace {

void print_overview() {
  print_line("Batch processor for radar and SAR data, on the GPU or the CPU.\n");
  print_line("Usage: gpuproc COMMAND [options]\n\nCommands:");
  for (const Command& command : commands()) {
    print_line(fmt::format("  {:<17}{}", command.name, command.summary));
  }
  print_line(
      "\nOptions:\n  -h, --help       This text; after a command, its options and an example");
  print_line("  --version        Print the version");
}

bool asks_for_overview(const std::vector<std::string>& words) {
  const auto starts_a_name = [&](const Command& command) {
    return command.name.starts_with(words.front() + " ");
  };
  if (words.empty() || (words.back() != "--help" && words.back() != "-h")) return false;
  return words.size() == 1 ||
         (words.size() == 2 && std::any_of(commands().begin(), commands().end(), starts_a_name));
}

int dispatch(std::vector<std::string> words) {
  if (words.size() == 1 && words.front() == "--version") {
    print_line("gpuproc " + version());
    return 0;
  }
  if (words.size() == 1 && words.front() == kTryFilesWord) {
    watch_process([](const Error& /*error*/, bool /*damage*/) {}, 1);
    try_hdf5_files();
    return 0;
  }
  if (asks_for_overview(words)) {
    print_overview();
    return 0;
  }
  const Command& command = take_command(words);
  if (command.name != "batch") watch_process();  // A batch has its workers watched instead.
  Arguments arguments = command.arguments();
  return command.run(arguments, words);
}

}  // namespace
}  // namespace gpuproc

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    gpuproc::prepare_process();
    // Looked for by hand, so that a bad command line is reported as JSON too.
    gpuproc::report_failures_as_json(std::find(words.begin(), words.end(), "--json") !=
                                     words.end());
    const gpuproc::log::Scope scope(&gpuproc::stderr_log());
    gpuproc::end_process(gpuproc::dispatch(words));
  } catch (const std::exception& error) {
    gpuproc::end_process(gpuproc::as_error(error));
  }
}
