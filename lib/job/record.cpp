#include "job/record.hpp"

#include <fcntl.h>

#include <set>

#include "core/version.hpp"
#include "io/read/read_context.hpp"
#include "job/outcome.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

constexpr Index kFormatVersion = 1;

/// Not the inode or the device, which differ between the nodes that mount one file system.
std::string size_and_time(const fs::path& path) {
  std::error_code unknown;
  return fmt::format("{} {}", fs::file_size(path, unknown),
                     fs::last_write_time(path, unknown).time_since_epoch().count());
}

/// Reading all of it would cost every shard the whole input. The samples tell apart files of one
/// size that an archive gave one time.
std::string file_fingerprint(const fs::path& path) {
  constexpr Index kSamples = 16;
  const PosixFile file(path, O_RDONLY, Fault::input, path.string());
  std::string samples;
  for (Index i = 0; i < kSamples; ++i) {
    const Range stretch = share({0, file.size()}, kSamples, i);
    std::string sample(std::min(stretch.size(), 4 * kKiB), '\0');
    file.read(stretch.begin, length_of(sample), reinterpret_cast<std::byte*>(sample.data()));
    samples += sample;
  }
  return stable_hash(size_and_time(path) + samples);
}

/// They may be millions, so none of them is opened.
std::string series_fingerprint(const Inputs& inputs) {
  std::string hash;
  inputs.for_each_in_series([&hash](const fs::path& file) {
    hash = stable_hash(hash + file.filename().string() + size_and_time(file));
  });
  return hash;
}

/// What the inputs gave the axes: a recording's first pulse moves as its oldest files expire.
std::string describe(const Axis& axis) {
  Json::Object facts{{"first", axis.value && axis.size > 0 ? axis.value(0) : 0}};
  append(facts, axis.attributes);
  return Json(facts).text();
}

/// "other.h5:/I,other.h5:/Q" with each file's fingerprint for its path, which may differ between
/// shards.
std::string without_paths(const std::string& location,
                          const std::map<std::string, std::string>& fingerprints) {
  std::string text = "," + location;
  for (const auto& [path, fingerprint] : fingerprints) {
    const std::string named = "," + path + ":/";
    for (std::size_t at = text.find(named); at != std::string::npos;
         at = text.find(named, at + 1)) {
      text.replace(at + 1, path.size(), fingerprint);
    }
  }
  return text;
}

}  // namespace

OptionRecord::OptionRecord(Task& task, const Request& request) {
  OptionTable table;
  task.declare(table);
  JobOptions job = request.job;
  if (!request.inputs.empty()) job.declare_reading(table);
  job.declare_complex_names(table);
  values_ = table.record();
  for (const Option& option : table.options()) {
    if (option.kind == Option::Kind::input) locations_.push_back(option.name);
  }
}

void OptionRecord::sign(Layout& layout, const Request& request) const {
  const Json names = input_names(request);
  const auto* name = std::get_if<std::string>(&names.value());
  layout.attributes.insert({{"gpuproc_version", version()},
                            {"format_version", kFormatVersion},
                            {"command", request.command()},
                            {"input", name != nullptr ? *name : names.text()},
                            {"options", text()}});
}

std::string OptionRecord::job_hash(const std::string& operation, const Layout& layout,
                                   const Inputs& inputs) const {
  std::vector<std::string> facts{version(), operation};
  std::map<std::string, std::string> fingerprints;
  for (const fs::path& file : inputs.files()) fingerprints[file] = file_fingerprint(file);
  inputs.verify_unchanged(true);
  facts.push_back(series_fingerprint(inputs));

  // The files that the user named may have other paths in other shards.
  std::map<std::string, std::string> unnamed = fingerprints;
  for (const Input& input : inputs.all()) {
    if (input.place().in_memory() || input.context()->options.beside.in_memory()) {
      throw UsageError(About{"parts"},
                       "--parts and --shard need inputs that are files, to tell jobs apart");
    }
    if (auto named = unnamed.extract(input.path())) facts.push_back(named.mapped());
  }
  for (const auto& [name, value] : values_) {
    facts.push_back(name);
    if (std::ranges::count(locations_, name) == 0) {
      facts.push_back(value.text());
      continue;
    }
    const auto& location = std::get<std::string>(value.value());
    facts.push_back(without_paths(location, fingerprints));
    std::erase_if(unnamed, [&](const auto& file) {
      return ("," + location).find("," + file.first + ":/") != std::string::npos;
    });
  }
  // The others were found by their names: planes, headers, and what links lead to.
  std::multiset<std::string> others;
  for (const auto& [path, fingerprint] : unnamed)
    others.insert(fs::path(path).filename().string() + fingerprint);
  facts.insert(facts.end(), others.begin(), others.end());

  for (const Axis& axis : layout.axes) facts.push_back(describe(axis));
  for (const Dataset& dataset : layout.datasets) {
    facts.push_back(dataset.name + to_string(layout.shape(dataset)));
  }
  return stable_hash(join(facts, std::string(1, '\0')));
}

void take_findings(Task& task, const Request& request, const std::string& record) {
  OptionTable table;
  task.declare(table);
  const Json::Object present = table.record();
  Json::Object findings = std::get<Json::Object>(Json::parse(record).value());
  std::erase_if(findings, [&](const Json::Member& found) {
    const Option* option = table.find(found.key);
    const auto is_given = [&found](const auto& given) { return given.first == found.key; };
    const auto is_same = [&found](const Json::Member& other) {
      return other.key == found.key && other.value.text() == found.value.text();
    };
    // Arrays are found by their names again, since those may differ from date to date.
    return option == nullptr || option->kind == Option::Kind::input ||
           std::ranges::any_of(request.options, is_given) || std::ranges::any_of(present, is_same);
  });
  table.restore(findings);
}

void restore_options(Task& task, WrittenOutput& output) {
  const std::optional<std::string> text = text_in(output.attributes("/"), "options");
  if (!text) return task.recall_options(output);
  OptionTable table;
  task.declare(table);
  try {
    const Json record = Json::parse(*text);
    const auto* members = std::get_if<Json::Object>(&record.value());
    if (members == nullptr) throw InputError("it is no JSON object");
    table.restore(*members);
  } catch (const Error& error) {
    throw InputError("the attribute 'options' of the parts is damaged: {}", error.what());
  }
}

}  // namespace gpuproc
