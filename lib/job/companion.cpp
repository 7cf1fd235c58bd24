#include "job/companion.hpp"

#include <fstream>

#include "core/log.hpp"
#include "core/text_file.hpp"
#include "job/picture.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

/// Judges a file by its first line: the signature of a PNG, or the names of some operation's
/// columns.
bool could_be_ours(Companion::Kind kind, const fs::path& path) {
  const std::string first_line = value_after(path, "");
  if (kind == Companion::Kind::picture) return first_line == "\x89PNG\r";
  return std::ranges::any_of(catalogue(), [&](const Operation& operation) {
    if (!operation.table) return false;
    const std::vector<Table::Column>& columns = operation.table->columns;
    return first_line.starts_with(columns[0].name + "," + columns.at(1).name + ",");
  });
}

bool same_contents(const fs::path& one, const fs::path& other) {
  using Bytes = std::istreambuf_iterator<char>;
  std::ifstream first(one, std::ios::binary);
  std::ifstream second(other, std::ios::binary);
  return std::equal(Bytes(first), Bytes(), Bytes(second), Bytes());
}

[[noreturn]] void refuse_foreign(const fs::path& path) {
  throw OutputError("{} exists, and is not from this job; remove it, or choose another name",
                    path.string());
}

}  // namespace

Companion::Companion(Kind kind, const fs::path& path, const JobOptions& options) : kind_(kind) {
  std::error_code unknown;
  found_ = options.skip_existing && fs::exists(path, unknown);
  const PublishOptions publishing{.overwrite = options.overwrite || found_,
                                  .sync = !options.no_sync};
  StagedPath::check_target(path, publishing);
  if (found_ && !could_be_ours(kind, path)) refuse_foreign(path);
  if (kind == Kind::picture) prepare_drawing();
  if (!options.dry_run) staged_.emplace(path, publishing);
}

void Companion::make(const Container& output, const Operation* operation, ThreadPool& pool) {
  if (kind_ == Kind::picture) {
    draw_output(output, {}, staged_->temporary(), pool);
  } else {
    if (operation == nullptr) operation = maker_of(output.attributes("/"));
    write_csv(output, table_of(operation), staged_->temporary(), pool);
  }
  if (found_ && !same_contents(staged_->temporary(), staged_->target())) {
    refuse_foreign(staged_->target());
  }
  made_ = !found_;
}

void Companion::publish() {
  if (!made_) return;
  staged_->publish();
  log::info("wrote {}", staged_->target().string());
}

}  // namespace gpuproc
