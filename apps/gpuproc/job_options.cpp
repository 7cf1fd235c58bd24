#include "apps/gpuproc/job_options.hpp"

#include "apps/gpuproc/values.hpp"
#include "core/log.hpp"
#include "io/parts.hpp"

namespace gpuproc {
namespace {

int thread_count(const std::string& text) {
  constexpr Index kMostThreads = 4096;
  const Index count = values::count(text);
  if (count > kMostThreads) throw UsageError("the limit is {}", kMostThreads);
  return static_cast<int>(count);
}

Index part_count(const std::string& text) {
  const Index count = values::count(text);
  if (count > kMostParts) throw UsageError("the limit is {}", kMostParts);
  return count;
}

int gzip_level(const std::string& text) {
  const Index level = values::position(text);
  if (level > 9) throw UsageError("the level must be 0 to 9, not {}", text);
  return static_cast<int>(level);
}

}  // namespace

void JobOptions::declare(Arguments& arguments) {
  if (!in_batch) arguments.required("IN", input, "The input");
  arguments.section("Reading");
  arguments.flag("--transpose", read.transpose, "The writer was column-major, as Julia is");
  arguments.flag("--allow-sparse", read.allow_sparse, "Accept over 1 GiB of unwritten chunks");
  arguments.section("Running");
  const auto choose_device = [this](const std::string& text) {
    every_gpu = text == "cuda:all";
    device = parse_device_choice(every_gpu ? "cuda" : text);
  };
  arguments.option("--device", in_batch ? "auto|cpu|cuda[:N|:all]" : "auto|cpu|cuda[:N]",
                   choose_device, "Default auto: a usable GPU, else the CPU");
  declare_memory(arguments);
  arguments.value("--chunk-rows", "N", run.chunking.rows, values::count,
                  "At most N output rows a chunk");
  arguments.value("--chunks", "N", run.chunking.count, values::count,
                  "N chunks whose sizes differ by at most one row");
  arguments.exclude_each_other("--chunks", "--chunk-rows");
  arguments.flag("--dry-run", dry_run, "Check the input, print the plan, write nothing");
  arguments.value("--parts", "N", parts, part_count,
                  "Write N part files at once, and OUT as a view of them");
  arguments.value("--shard", "K/N|auto", shard, parse_shard,
                  in_batch ? "Take only share K of N of the files, from 0; auto asks Slurm or MPI"
                           : "Compute only part K of N, from 0, for merge; auto asks Slurm or MPI");
  declare_output(arguments);
}

void JobOptions::declare_memory(Arguments& arguments) {
  arguments.value("--max-memory", "SIZE", run.max_memory, values::size,
                  "Cap on working buffers, such as 64M or 1.5G; default: what is free");
}

void JobOptions::declare_companions(Arguments& arguments, bool has_table) {
  if (has_table) arguments.text("--csv", "FILE", csv, "Write the table as CSV too");
  arguments.text("--png", "FILE", png, "Draw the output too, as gpuproc plot does");
}

void JobOptions::declare_output(Arguments& arguments) {
  if (!in_batch) arguments.required("OUT", output, "The output");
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
