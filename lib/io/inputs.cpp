#include "io/inputs.hpp"

#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/read_context.hpp"
#include "io/views.hpp"

namespace gpuproc {
namespace {

std::string list_entries(const std::vector<Entry>& entries) {
  constexpr Index kMost = 12;
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (length_of(names) == kMost) {
      names.push_back(fmt::format("and {} more (see gpuproc info)", length_of(entries) - kMost));
      break;
    }
    names.push_back(entry.path + " " +
                    (entry.problem.empty() ? to_string(entry.shape) : "(" + entry.type + ")"));
  }
  return names.empty() ? "no datasets" : join(names, ", ");
}

/// A bare name matches at the root, or else anywhere; letter case is ignored. Several links to
/// one dataset are one match.
std::vector<Entry> matches(const Container& file, const std::string& name) {
  const bool absolute = name.starts_with('/');
  const std::string lower = lower_case(absolute ? name : "/" + name);
  std::vector<Entry> at_root;
  std::vector<Entry> nested;
  for (const Entry& entry : file.entries()) {
    const std::string candidate = lower_case(entry.path);
    if (candidate == lower) at_root.push_back(entry);
    if (!absolute && candidate.ends_with(lower)) nested.push_back(entry);
  }
  std::vector<Entry> found;
  std::set<std::string> seen;
  for (const Entry& entry : at_root.empty() ? nested : at_root) {
    if (entry.identity.empty() || seen.insert(entry.identity).second) found.push_back(entry);
  }
  return found;
}

/// The path of the one dataset that `name` stands for; empty if there is none.
std::string resolve(const Container& file, const std::string& name, const Wanted& wanted) {
  if (!wanted.location.empty()) {  // What the user spelled exactly is never ambiguous.
    const std::optional<Entry> exact = file.entry(name.starts_with('/') ? name : "/" + name);
    if (exact) return exact->path;
  }
  const std::vector<Entry> found = matches(file, name);
  if (found.size() > 1) {
    throw InputError("{}: '{}' could be {}; choose with {}", file.path().string(), name,
                     list_entries(found), wanted.flag);
  }
  return found.empty() ? "" : found.front().path;
}

[[noreturn]] void refuse_missing(const Container& file, const std::string& name,
                                 const std::string& flag) {
  throw InputError("{} has no dataset '{}'; name one with {}. It holds {}", file.path().string(),
                   name, flag, list_datasets(file));
}

struct Location {
  std::filesystem::path file;
  std::string name;
};

Location parse_location(const std::string& text, const std::filesystem::path& default_file) {
  const std::size_t colon = text.rfind(":/");
  if (colon == std::string::npos) return {default_file, text};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

/// The comma between I's location and Q's. File names may hold commas too.
std::size_t find_separator(const std::string& text) {
  const std::size_t first = text.find(',');
  const std::size_t colon = text.find(":/");
  std::error_code missing;
  const bool in_file_name = colon != std::string::npos && first < colon &&
                            std::filesystem::exists(text.substr(0, colon), missing);
  return in_file_name ? text.find(',', colon) : first;
}

std::optional<double> attribute_of(const Container& file, const std::string& object,
                                   const std::string& name, const std::string& flag) {
  const Attributes attributes = file.attributes(object);
  std::optional<double> found;
  for (const auto& [key, value] : attributes) {
    if (lower_case(key) != lower_case(name)) continue;
    const std::optional<double> number = number_in(attributes, key);
    if (!number || (found && found != number)) {
      throw InputError("{}: the attribute {} {}; pass {}", file.path().string(), key,
                       number ? "is there twice, with different values" : "is text, not a number",
                       flag);
    }
    found = number;
  }
  return found;
}

}  // namespace

std::string list_datasets(const Container& file) { return list_entries(file.entries()); }

Inputs::Inputs(std::filesystem::path path, ThreadPool& pool, InputOptions options)
    : path_(std::move(path)), context_(std::make_shared<ReadContext>(pool, options)) {}

ThreadPool& Inputs::pool() const { return context_->pool; }

const Container& Inputs::file(const std::filesystem::path& path) {
  for (const ContainerPtr& open : files_) {
    if (open->path() == path) return *open;
  }
  return *files_.emplace_back(open_hdf5(path, context_));
}

SourcePtr Inputs::open(const Container& container, const std::string& dataset,
                       ReadOptions options) {
  SourcePtr source = container.open(dataset, options);
  opened_.emplace_back(&container, dataset);
  return sources_.emplace_back(std::move(source));
}

SourcePtr Inputs::find(const Wanted& wanted) {
  const Location whole =
      parse_location(wanted.location.empty() ? wanted.name : wanted.location, path_);
  const std::size_t comma = find_separator(wanted.location);
  std::error_code missing;
  if (comma == std::string::npos || std::filesystem::is_regular_file(whole.file, missing)) {
    const Container& container = file(whole.file);
    const std::string dataset = resolve(container, whole.name, wanted);
    if (!dataset.empty()) return open(container, dataset, wanted.options);
    if (wanted.location.empty()) return nullptr;
    if (comma == std::string::npos) refuse_missing(container, whole.name, wanted.flag);
  }
  const auto open_part = [&](const Location& part) {
    const Container& container = file(part.file);
    const std::string dataset = resolve(container, part.name, wanted);
    if (dataset.empty()) refuse_missing(container, part.name, wanted.flag);
    return open(container, dataset, {.partly = wanted.options.partly});
  };
  const Location first = parse_location(wanted.location.substr(0, comma), path_);
  SourcePtr real = open_part(first);
  return complex_of_parts(std::move(real),
                          open_part(parse_location(wanted.location.substr(comma + 1), first.file)));
}

SourcePtr Inputs::require(const Wanted& wanted) {
  SourcePtr source = find(wanted);
  if (!source) refuse_missing(main(), wanted.name, wanted.flag);
  return source;
}

std::optional<double> Inputs::scalar(const std::string& name, const std::string& flag) {
  if (matches(main(), "/" + name).empty()) {
    if (const std::optional<double> number = attribute_of(main(), "/", name, flag)) return number;
  }
  if (const SourcePtr source = find({name, flag})) {
    if (element_count(source->shape()) != 1 || source->encoding().is_complex()) {
      throw InputError("{} must be one real number; or pass {}", source->name(), flag);
    }
    return read_all<double>(*source).front();
  }
  for (const auto& [container, dataset] : opened_) {
    for (std::string object = dataset; !object.empty(); object.resize(object.rfind('/'))) {
      if (const auto number = attribute_of(*container, object, name, flag)) return number;
    }
  }
  return std::nullopt;
}

void Inputs::note_file(const std::filesystem::path& path) { context_->files.add(path); }

bool Inputs::includes(const std::filesystem::path& path) const {
  if (is_or_holds(path, path_) || context_->files.includes(path)) return true;
  std::error_code missing;
  const std::filesystem::path real = std::filesystem::canonical(path, missing);
  return real.filename().string().starts_with("rf@") && real.extension() == ".h5" &&
         std::any_of(trees_.begin(), trees_.end(),
                     [&](const std::filesystem::path& tree) { return is_or_holds(tree, real); });
}

std::vector<std::filesystem::path> Inputs::files() const { return context_->files.paths(); }

Index Inputs::reserve_caches(std::optional<Index> max_memory, int readers) {
  return context_->cache.reserve(max_memory, readers);
}

void Inputs::prefetch() const {
  for (const SourcePtr& source : sources_) source->prefetch();
}

void Inputs::verify_unchanged() const {
  context_->files.verify_unchanged();
  if (const Index loads = context_->cache.loads()) log::debug("loaded {} input chunks", loads);
}

}  // namespace gpuproc
