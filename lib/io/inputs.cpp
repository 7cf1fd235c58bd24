#include "io/inputs.hpp"

#include "core/control_groups.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "io/memory/fetched_source.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc {

namespace fs = std::filesystem;

Inputs::Inputs(const std::vector<Place>& places, ThreadPool& pool, InputOptions options)
    : context_(std::make_shared<ReadContext>(pool, std::move(options))) {
  for (const Place& place : places) inputs_.emplace_back(place, context_);
}

void Inputs::note_file(const fs::path& path) { context_->files.add(path); }

std::vector<fs::path> Inputs::files() const { return context_->files.paths(); }

void Inputs::for_each_in_series(const FileVisitor& visit) const {
  context_->files.for_each_in_series(visit);
}

bool Inputs::includes(const fs::path& path) const {
  std::error_code missing;
  const fs::path name = fs::canonical(path, missing).filename();
  if (missing) return false;
  bool found = context_->files.includes(path);
  for (const fs::path& file : spared_) found = found || is_or_holds(path, file);
  for (const Input& input : inputs_) {
    if (found || input.place().in_memory()) continue;
    found = is_or_holds(path, input.path());
    // A recording may have millions of files, so their names are compared first.
    input.format().for_each_file(input.path(), [&](const fs::path& file) {
      found = found || (file.filename() == name && is_or_holds(path, file));
    });
  }
  return found;
}

void Inputs::refuse_as_output(const fs::path& output) const {
  if (includes(output)) throw OutputError("{} is an input; choose another output", output.string());
}

void Inputs::limit_memory(Index max_memory) {
  context_->max_memory = max_memory;
  context_->cache.reserve(std::min(max_memory, memory_left_in_control_groups() / 2), 1);
}

Index Inputs::reserve_caches(std::optional<Index> max_memory, int readers, int jobs, double share) {
  const Index cached = context_->cache.reserve(max_memory, readers, jobs);
  if (!context_->fetching) return cached;
  const Index taken = std::max(cached, max_memory.value_or(0) / 2);
  context_->fetching->start_pass(share, max_memory ? std::optional(taken - cached) : std::nullopt);
  return taken;
}

void Inputs::trust_earlier_survey() { context_->is_surveyed = true; }

const AxisOrigins& Inputs::axis_origins() const { return context_->axis_origins; }

Index Inputs::table_bytes() const { return context_->table_bytes; }

void Inputs::prefetch() const {
  for (const Input& input : inputs_) input.prefetch();
  for (const Input& part : parts_) part.prefetch();
}

void Inputs::verify_unchanged(bool by_name) const {
  context_->files.verify_unchanged(by_name);
  if (const Index loads = context_->cache.loads()) log::debug("loaded {} input chunks", loads);
}

}  // namespace gpuproc
