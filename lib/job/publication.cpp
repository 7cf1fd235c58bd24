#include "job/publication.hpp"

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
    : output_(request.output), dry_run_(request.job.dry_run) {
  const JobOptions& options = request.job;
  const bool assembles = route.assembly != Route::Assembly::none;
  PublishOptions publishing = publish_options(options, format);
  publishing.overwrite = route.overwrite;
  if (!options.dry_run) {
    const WriteOptions writing{options.writing.gzip_level, options.max_memory};
    if (assembles) draft_.emplace(format, output_, publishing, writing, pool);
  } else if (!output_.in_memory()) {
    // A batch makes its folder, but not in a dry run.
    std::error_code unknown;
    if (request.in_batch && !fs::exists(output_.path.parent_path(), unknown)) return;
    if (assembles) StagedPath::check_target(output_.path, publishing);
  }
  claim_companions(request, !assembles, inputs);
}

Publication::~Publication() {
  std::error_code ignored;
  for (const fs::path& path : added_parts_) fs::remove(path, ignored);
}

void Publication::claim_companions(const Request& request, bool only_missing,
                                   const Inputs& inputs) {
  const JobOptions& options = request.job;
  const auto claim = [&](Companion::Kind kind, const std::string& path) {
    if (path.empty()) return;
    if (!output_.in_memory()) refuse_same_path(output_.path, path);
    if (!dry_run_) StagedPath::remove_leftovers(path);
    std::error_code unknown;
    if (only_missing && fs::exists(path, unknown)) return;
    inputs.refuse_as_output(path);
    companions_.emplace_back(kind, path, options);
  };
  refuse_same_path(options.csv, options.png);
  claim(Companion::Kind::table, options.csv);
  claim(Companion::Kind::picture, options.png);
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

void Publication::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& exception) {
    if (!draft_) throw;
    if (!failure_) failure_ = as_error(exception);
  }
}

void Publication::make_companions(const Operation* operation, ThreadPool& pool) {
  if (dry_run_ || !has_companions()) return;
  Inputs written({draft_ ? draft_->place() : output_}, pool);
  for (Companion& companion : companions_) {
    attempt([&] { companion.make(written.only().main(), operation, pool); });
  }
}

void Publication::publish() {
  added_parts_.clear();  // Publishing can fail after the rename, and OUT must then have its parts.
  const auto publish_companions = [this] {
    for (Companion& companion : companions_) attempt([&] { companion.publish(); });
  };
  // Should the run be killed in between: a new OUT gets what it lacks from --skip-existing, and an
  // old one shows that the job must be run again.
  std::error_code unknown;
  const bool replaces = fs::exists(output_.path, unknown);
  if (replaces) publish_companions();
  if (draft_) draft_->publish(obsolete_parts_);
  if (!replaces) publish_companions();
  if (failure_) {
    throw Error(failure_->fault(),
                fmt::format("{}; {} itself is complete", failure_->what(), output_.path.string()),
                failure_->option());
  }
}

}  // namespace gpuproc
