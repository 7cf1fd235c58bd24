#include "apps/gpuproc/job_options.hpp"

#include "apps/gpuproc/values.hpp"
#include "core/log.hpp"

namespace gpuproc {
namespace {

int thread_count(const std::string& text) {
  constexpr Index kMostThreads = 4096;
  const Index count = values::count(text);
  if (count > kMostThreads) throw UsageError("the limit is {}", kMostThreads);
  return static_cast<int>(count);
}

int gzip_level(const std::string& text) {
  const Index level = values::position(text);
  if (level > 9) throw UsageError("the level must be 0 to 9, not {}", text);
  return static_cast<int>(level);
}

}  // namespace

void JobOptions::declare(Arguments& arguments) {
  arguments.required("IN", input, "The input");
  arguments.section("Reading");
  arguments.flag("--transpose", read.transpose, "The writer was column-major, as Julia is");
  arguments.flag("--allow-sparse", read.allow_sparse, "Accept over 1 GiB of unwritten chunks");
  arguments.section("Running");
  arguments.value("--device", "auto|cpu|cuda[:N]", device, parse_device_choice,
                  "Default auto: a usable GPU, else the CPU");
  arguments.value("--max-memory", "SIZE", run.max_memory, values::size,
                  "Cap on working buffers, such as 64M or 1.5G; default: what is free");
  arguments.value("--chunk-rows", "N", run.chunking.rows, values::count,
                  "At most N output rows a chunk");
  arguments.value("--chunks", "N", run.chunking.count, values::count,
                  "N chunks whose sizes differ by at most one row");
  arguments.exclude_each_other("--chunks", "--chunk-rows");
  arguments.flag("--dry-run", dry_run, "Check the input, print the plan, write nothing");
  declare_output(arguments);
}

void JobOptions::declare_output(Arguments& arguments) {
  arguments.required("OUT", output, "The output");
  arguments.section("Running");
  arguments.value("--threads", "N", threads, thread_count,
                  "Default: the CPUs this process may use");
  arguments.allow_config_file();
  arguments.section("Output");
  arguments.flag("--overwrite", overwrite, "Replace an existing OUT");
  arguments.flag("--skip-existing", skip_existing, "Do nothing if OUT exists");
  arguments.exclude_each_other("--overwrite", "--skip-existing");
  arguments.flag("--no-sync", no_sync, "Skip the flush to disk before the final rename");
  arguments.flag_with_value(
      "--compress", "4", [this](const std::string& text) { write.gzip_level = gzip_level(text); },
      "Chunked, shuffled, gzip output; --compress=LEVEL takes 0 to 9");
  arguments.flag("--json", json, "Print one JSON object on stdout");
  arguments.flag("-q,--quiet", quiet, "Log only warnings and errors");
  arguments.flag("-v,--verbose", verbose, "Log the plan and the time of each stage");
}

void JobOptions::set_log_level() const {
  if (quiet) log::set_level(log::Level::warning);
  if (verbose) log::set_level(log::Level::debug);
}

}  // namespace gpuproc
