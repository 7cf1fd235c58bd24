#include "job/publication.hpp"

#include "job/picture.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc {

namespace fs = std::filesystem;

namespace {

void refuse_same_path(const std::string& first, const std::string& second) {
  if (first.empty() || second.empty()) return;
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(first), error);
  if (!error && resolved == fs::weakly_canonical(fs::absolute(second), error)) {
    throw UsageError("{} is named for two outputs; give each its own file", second);
  }
}

}  // namespace

Publication::Publication(const Request& request, const Route& route, const Format& format,
                         const Inputs& inputs, ThreadPool& pool)
    : output_(request.output) {
  const JobOptions& options = request.job;
  const bool assembles = route.assembly != Route::Assembly::none;
  PublishOptions publishing = publish_options(options, format);
  publishing.overwrite = route.overwrite;
  if (!options.dry_run) {
    if (assembles) draft_.emplace(format, output_, publishing, options.writing, pool);
    if (route.skipped == output_.path) StagedPath::remove_leftovers(output_.path);
  } else if (!output_.in_memory()) {
    // A batch makes its folder, but not in a dry run.
    std::error_code unknown;
    if (request.in_batch && !fs::exists(output_.path.parent_path(), unknown)) return;
    if (assembles) StagedPath::check_target(output_.path, publishing);
  }
  claim_companions(request, !assembles, inputs);
  if (!draft_ || output_.in_memory()) return;

  // A copy of an output under another name does not own the parts.
  const std::optional<PartSet> earlier = parts_behind(output_.path, pool);
  if (earlier && earlier != route.parts && earlier->output == output_.path) {
    remove_afterwards(*earlier, &inputs);
  }
}

Publication::~Publication() {
  std::error_code ignored;
  for (const fs::path& path : added_parts_) fs::remove(path, ignored);
}

void Publication::claim_companions(const Request& request, bool only_missing,
                                   const Inputs& inputs) {
  const JobOptions& options = request.job;
  // A resumed job replaces what its killed run published ahead of the output.
  const PublishOptions publishing{.overwrite = options.overwrite || options.skip_existing,
                                  .sync = !options.no_sync};
  const auto claim = [&](const std::string& path, std::optional<StagedPath>& staged) {
    std::error_code unknown;
    if (path.empty() || (only_missing && fs::exists(path, unknown))) return;
    if (!output_.in_memory()) refuse_same_path(output_.path, path);
    inputs.refuse_as_output(path);
    StagedPath::check_target(path, publishing);
    if (!options.dry_run) staged.emplace(path, publishing);
  };
  refuse_same_path(options.csv, options.png);
  claim(options.csv, csv_);
  claim(options.png, png_);
}

void Publication::publish_part(StagedPath& staged) {
  std::error_code unknown;
  const bool existed = fs::exists(staged.target(), unknown);
  staged.publish();
  const std::scoped_lock lock(mutex_);
  if (!existed) added_parts_.push_back(staged.target());
}

void Publication::remove_afterwards(const PartSet& set, const Inputs* spared) {
  for (Index part = 0; part < set.count; ++part) {
    if (spared == nullptr || !spared->includes(set.path(part)))
      obsolete_parts_.push_back(set.path(part));
  }
}

void Publication::make_companions(const Operation* operation, ThreadPool& pool) const {
  if (!has_companions()) return;
  Inputs written({draft_ ? draft_->place() : output_}, pool);
  const Container& output = written.only().main();
  if (csv_) {
    if (operation == nullptr) operation = maker_of(output.attributes("/"));
    write_csv(output, table_of(operation), csv_->temporary());
  }
  if (png_) draw_output(output, {}, png_->temporary());
}

void Publication::publish() {
  added_parts_.clear();  // Publishing can fail after the rename, and OUT must then have its parts.
  for (std::optional<StagedPath>* staged : {&csv_, &png_}) {
    if (!*staged) continue;
    (*staged)->publish();
    log::info("wrote {}", (*staged)->target().string());
  }
  if (draft_) draft_->publish();
  for (const fs::path& part : obsolete_parts_) {
    std::error_code error;
    fs::remove(part, error);
    if (error) log::warning("cannot remove {}: {}", part.string(), error.message());
  }
}

}  // namespace gpuproc
