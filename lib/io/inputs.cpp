#include "io/inputs.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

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
    names.push_back(entry.path + " " + to_string(entry.shape));
  }
  return names.empty() ? "no datasets" : join(names, ", ");
}

/// A bare name matches at the root, or else anywhere; letter case is ignored.
std::vector<Entry> matches(const Container& file, const std::string& name) {
  const bool absolute = name.starts_with('/');
  const std::string path = absolute ? name : "/" + name;
  const std::string lower = lower_case(path);
  std::vector<Entry> at_root;
  std::vector<Entry> nested;
  for (const Entry& entry : file.entries()) {
    if (absolute && entry.path == path) return {entry};
    const std::string candidate = lower_case(entry.path);
    if (candidate == lower) at_root.push_back(entry);
    if (!absolute && candidate.ends_with(lower)) nested.push_back(entry);
  }
  return at_root.empty() ? nested : at_root;
}

[[noreturn]] void refuse_missing(const Container& file, const std::string& name,
                                 const std::string& flag) {
  throw InputError("{} has no dataset '{}'; name one with {}. It holds {}", file.path().string(),
                   name, flag, list_datasets(file));
}

}  // namespace

std::string list_datasets(const Container& file) { return list_entries(file.entries()); }

const Container& Inputs::file(const std::filesystem::path& path) {
  for (const ContainerPtr& open : files_) {
    if (open->path() == path) return *open;
  }
  noted_.add(path);
  return *files_.emplace_back(open_hdf5(path, pool_));
}

SourcePtr Inputs::find(const Wanted& wanted) {
  const std::size_t colon = wanted.location.rfind(":/");
  const bool elsewhere = colon != std::string::npos;
  const Container& container = elsewhere ? file(wanted.location.substr(0, colon)) : main();
  std::string name = elsewhere ? wanted.location.substr(colon + 1) : wanted.location;
  if (name.empty()) name = wanted.name;

  const std::vector<Entry> found = matches(container, name);
  if (found.size() > 1) {
    throw InputError("{}: '{}' could be {}; choose with {}", container.path().string(), name,
                     list_entries(found), wanted.flag);
  }
  if (found.empty() && wanted.location.empty()) return nullptr;
  if (found.empty()) refuse_missing(container, name, wanted.flag);
  return sources_.emplace_back(container.open(found.front().path, wanted.options));
}

SourcePtr Inputs::require(const Wanted& wanted) {
  SourcePtr source = find(wanted);
  if (!source) refuse_missing(main(), wanted.name, wanted.flag);
  return source;
}

std::optional<double> Inputs::scalar(const std::string& name, const std::string& flag) {
  if (const SourcePtr source = find({name, flag})) {
    if (element_count(source->shape()) != 1 || source->encoding().is_complex()) {
      throw InputError("{} must be one real number; or pass {}", source->name(), flag);
    }
    return read_all<double>(*source).front();
  }
  const Attributes attributes = main().attributes("/");
  for (const auto& [key, value] : attributes) {
    if (lower_case(key) != name) continue;
    if (const std::optional<double> number = number_in(attributes, key)) return number;
    throw InputError("{}: the attribute {} is text, not a number; pass {}", path_.string(), key,
                     flag);
  }
  return std::nullopt;
}

bool Inputs::includes(const std::filesystem::path& path) const {
  return is_or_holds(path, path_) || noted_.includes(path);
}

Index Inputs::reserve_caches(std::optional<Index> /*max_memory*/) { return 0; }

void Inputs::prefetch() const {
  for (const SourcePtr& source : sources_) source->prefetch();
}

void Inputs::verify_unchanged() const {
  for (const ContainerPtr& open : files_) open->verify_unchanged();
  noted_.verify_unchanged();
}

}  // namespace gpuproc
