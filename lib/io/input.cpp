#include "io/input.hpp"

#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/map/image_file.hpp"
#include "io/read/read_context.hpp"
#include "io/read/slice.hpp"
#include "io/read/views.hpp"
#include "io/samples/sample_file.hpp"

namespace gpuproc {
namespace {

std::string list_entries(const std::vector<DatasetInfo>& entries) {
  constexpr Index kMost = 12;
  std::vector<std::string> names;
  for (const DatasetInfo& entry : entries) {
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
std::vector<DatasetInfo> matches(const Container& file, const std::string& name) {
  const bool absolute = name.starts_with('/');
  const std::string lower = lower_case(absolute ? name : "/" + name);
  std::vector<DatasetInfo> at_root;
  std::vector<DatasetInfo> nested;
  for (const DatasetInfo& entry : file.entries()) {
    const std::string candidate = lower_case(entry.path);
    if (candidate == lower) at_root.push_back(entry);
    if (!absolute && candidate.ends_with(lower)) nested.push_back(entry);
  }
  std::vector<DatasetInfo> found;
  std::set<std::string> seen;
  for (const DatasetInfo& entry : at_root.empty() ? nested : at_root) {
    if (entry.identity.empty() || seen.insert(entry.identity).second) found.push_back(entry);
  }
  return found;
}

/// The path of the one dataset that `name` stands for; empty if there is none.
std::string resolve(const Container& file, const std::string& name, const Wanted& wanted) {
  if (!wanted.location.empty()) {  // What the user spelled exactly is never ambiguous.
    const std::optional<DatasetInfo> exact = file.entry(name.starts_with('/') ? name : "/" + name);
    if (exact) return exact->path;
  }
  const std::vector<DatasetInfo> found = matches(file, name);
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

Location parse_location(const std::string& text, const std::filesystem::path& default_file,
                        bool may_be_bare = false) {
  const std::size_t colon = text.rfind(":/");
  if (colon != std::string::npos) return {text.substr(0, colon), text.substr(colon + 1)};
  for (const std::string& file : {text, text.substr(0, slice_start(text))}) {
    std::error_code missing;
    if (is_sample_file(file) || (may_be_bare && std::filesystem::is_regular_file(file, missing)))
      return {file, kSamplesDataset + text.substr(file.size())};
  }
  return {default_file, text};
}

/// The comma between I's location and Q's. File names and slices may hold commas too.
std::size_t find_separator(std::string text) {
  for (std::size_t open = 0; (open = text.find('[', open)) != std::string::npos; ++open) {
    const std::size_t close = text.find(']', open);
    if (close != std::string::npos) std::replace(&text[open], &text[close], ',', ' ');
  }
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

std::vector<std::string> numeric_arrays(const Container& file) {
  std::vector<std::string> arrays;
  std::vector<std::string> scalars;
  for (const DatasetInfo& entry : file.entries()) {
    // One that cannot be described may be the array meant; opening it then says why it fails.
    if (!entry.problem.empty()) arrays.push_back(entry.path);
    if (!entry.encoding || entry.is_axis || entry.type == "bool") continue;
    (entry.shape.empty() ? scalars : arrays).push_back(entry.path);
  }
  return arrays.empty() ? scalars : arrays;
}

std::string list_datasets(const Container& file) { return list_entries(file.entries()); }

Input::Input(Place place, ContextPtr context)
    : place_(std::move(place)),
      format_(context->options.raw_type && !place_.in_memory() ? &formats::kRaw
                                                               : &format_at(place_)),
      context_(std::move(context)) {
  const InputOptions& options = context_->options;
  if (!options.raw_type && (options.raw_offset || options.raw_channels)) {
    throw UsageError(About{"raw"}, "--raw-offset and --raw-channels need --raw TYPE");
  }
}

Input::Input(const Input& whole, ContainerPtr arrays)
    : place_(whole.place_),
      format_(whole.format_),
      context_(whole.context_),
      files_{std::move(arrays)} {}

bool Input::is_directory() const {
  std::error_code missing;
  return !place_.in_memory() && std::filesystem::is_directory(path(), missing);
}

ThreadPool& Input::pool() const { return context_->pool; }

const Container& Input::file(const std::filesystem::path& path) {
  for (const ContainerPtr& open : files_) {
    if (open->path() == path) return *open;
  }
  const Place& beside = context_->options.beside;
  const Place place = path == place_.path ? place_ : path == beside.path ? beside : Place{path};
  const Format& format = path == place_.path ? *format_ : format_beside(place);
  if (format.open == nullptr) {
    throw InputError("{} is a {} directory, which holds no named arrays", path.string(),
                     format.name);
  }
  const ContainerPtr opened = format.open(place, context_);
  return *files_.emplace_back(shows_images_ ? as_images(opened, context_) : opened);
}

const Format& Input::format_beside(const Place& place) const {
  const Format& format = format_at(place);
  if (format_ != &formats::kRaw || &format != &formats::kHdf5 || is_hdf5(place.path)) return format;
  const InputOptions& options = context_->options;
  if (options.raw_offset.value_or(0) > 0 || options.raw_channels.value_or(1) > 1) {
    throw UsageError(
        About{"raw"},
        "it is not known whether --raw-offset and --raw-channels describe {} too; save "
        "it as .npy",
        place.path.string());
  }
  return formats::kRaw;
}

void Input::show_as_images() {
  if (std::exchange(shows_images_, true)) return;
  for (ContainerPtr& open : files_) open = as_images(open, context_);
}

SourcePtr Input::open(const Container& container, const std::string& dataset, ReadOptions options) {
  SourcePtr source = container.open(dataset, options);
  opened_.emplace_back(&container, dataset);
  locations_[source] =
      container.path() == path() ? dataset : container.path().string() + ":" + dataset;
  return sources_.emplace_back(std::move(source));
}

SourcePtr Input::open_named(const Container& file, const std::string& name, const Wanted& wanted) {
  std::string dataset = resolve(file, name, wanted);  // A name may itself end in brackets.
  if (!dataset.empty()) return open(file, dataset, wanted.options);
  const std::size_t bracket = slice_start(name);
  if (bracket == std::string::npos) return nullptr;
  dataset = resolve(file, bracket == 0 ? wanted.name : name.substr(0, bracket), wanted);
  if (dataset.empty()) return nullptr;
  if (const std::optional<DatasetInfo> image = file.entry(dataset + name.substr(bracket));
      image && shows_images_) {
    return open(file, image->path, wanted.options);
  }
  const SourcePtr whole = open(file, dataset, {.partly = true});
  const Slice slice(name.substr(bracket), whole->name(), whole->shape(), wanted.flag);
  SourcePtr part = slice.of(whole);
  if (!wanted.options.partly) part->will_read(1);
  if (wanted.options.complex_pairs && ends_in_pairs(*part)) part = pairs_as_complex(part);
  locations_[part] = location_of(whole) + slice.text();
  return part;
}

SourcePtr Input::find(const Wanted& wanted) {
  const Location whole = wanted.location.empty()
                             ? Location{path(), wanted.name}
                             : parse_location(wanted.location, path(),
                                              format_ == &formats::kRaw && wanted.flag == "--tx");
  const std::size_t comma = find_separator(wanted.location);
  std::error_code missing;
  if (comma == std::string::npos || std::filesystem::is_regular_file(whole.file, missing)) {
    const Container& container = file(whole.file);
    if (SourcePtr source = open_named(container, whole.name, wanted)) return source;
    if (wanted.location.empty()) return nullptr;
    if (comma == std::string::npos) refuse_missing(container, whole.name, wanted.flag);
  }
  const auto open_part = [&](const Location& part) {
    const Container& container = file(part.file);
    Wanted real = wanted;
    real.options.complex_pairs = false;
    SourcePtr source = open_named(container, part.name, real);
    if (!source) refuse_missing(container, part.name, wanted.flag);
    return source;
  };
  const Location first = parse_location(wanted.location.substr(0, comma), path());
  const SourcePtr real = open_part(first);
  const SourcePtr imaginary =
      open_part(parse_location(wanted.location.substr(comma + 1), first.file));
  SourcePtr both = complex_of_parts(real, imaginary);
  locations_[both] = location_of(real) + "," + location_of(imaginary);
  return both;
}

SourcePtr Input::require(const Wanted& wanted) {
  SourcePtr source = find(wanted);
  if (!source) refuse_missing(main(), wanted.name, wanted.flag);
  return source;
}

std::optional<double> Input::scalar(const std::string& name, const std::string& flag) {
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

void Input::note_file(const std::filesystem::path& path) { context_->files.add(path); }

void Input::note_table(Index bytes) { context_->table_bytes += bytes; }

void Input::prefetch() const {
  for (const SourcePtr& source : sources_) source->prefetch();
}

}  // namespace gpuproc
