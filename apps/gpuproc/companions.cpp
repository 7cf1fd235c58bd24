#include "apps/gpuproc/companions.hpp"

#include "core/log.hpp"
#include "plot/plot.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

/// A resumed job replaces what its killed run published ahead of the output.
PublishOptions publishing(const JobOptions& options) {
  return {.overwrite = options.overwrite || options.skip_existing, .sync = !options.no_sync};
}

void refuse_same_path(const std::string& first, const std::string& second) {
  if (first.empty() || second.empty()) return;
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(first), error);
  if (!error && resolved == fs::weakly_canonical(fs::absolute(second), error)) {
    throw UsageError("{} is named for two outputs; give each its own file", second);
  }
}

}  // namespace

void refuse_input_as_output(const Inputs& inputs, const std::string& output) {
  if (inputs.includes(output)) throw OutputError("{} is an input; choose another output", output);
}

void Companions::check(const Command& command, const JobOptions& options, const Inputs& inputs) {
  if (!options.csv.empty() && command.write_csv == nullptr) {
    throw UsageError("--csv: the output of {} has no table", command.name);
  }
  refuse_same_path(options.csv, options.png);
  for (const std::string& path : {options.csv, options.png}) {
    if (path.empty()) continue;
    refuse_same_path(options.output, path);
    refuse_input_as_output(inputs, path);
    StagedPath::check_target(path, publishing(options));
  }
}

Companions::Companions(const Command& command, const JobOptions& options, const Inputs& inputs)
    : command_(command) {
  check(command, options, inputs);
  if (!options.csv.empty()) csv_.emplace(options.csv, publishing(options));
  if (!options.png.empty()) png_.emplace(options.png, publishing(options));
}

void Companions::supply_missing(const Command& command, JobOptions options, const Inputs& inputs) {
  std::error_code unknown;
  for (std::string* path : {&options.csv, &options.png}) {
    if (options.dry_run || fs::exists(*path, unknown)) path->clear();
  }
  Companions missing(command, options, inputs);
  missing.make(options.output, inputs.pool());
  missing.publish();
}

void Companions::make(const fs::path& output, ThreadPool& pool) const {
  if (csv_) command_.write_csv(*open_hdf5(output, pool), csv_->temporary());
  if (png_) draw_picture(output, png_->temporary(), pool);
}

void Companions::publish() {
  for (std::optional<StagedPath>* staged : {&csv_, &png_}) {
    if (!*staged) continue;
    (*staged)->publish();
    log::info("wrote {}", (*staged)->target().string());
  }
}

}  // namespace gpuproc
