#include "io/parts/parts.hpp"

#include <map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/container.hpp"
#include "io/parts/part_file.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

bool is_plausible(const PartSet& set) {
  return !set.hash.empty() && set.hash.find_first_not_of("0123456789abcdef") == std::string::npos &&
         set.count >= 1 && set.count <= kMostParts;
}

/// The set and the part that a file's name stands for.
std::optional<std::pair<PartSet, Index>> parse_name(const fs::path& output,
                                                    const std::string& name) {
  const std::string prefix = output.filename().string() + ".";
  if (!name.starts_with(prefix)) return std::nullopt;
  const std::vector<std::string> fields = split(name.substr(prefix.size()), '.');
  if (fields.size() != 3) return std::nullopt;
  const std::vector<std::string> numbers = split(fields[1], '-');
  if (numbers.size() != 3) return std::nullopt;
  const PartSet set{output, fields[0], parse_integer(numbers[2]).value_or(0)};
  const Index part = parse_integer(numbers[0]).value_or(-1);
  if (!is_plausible(set) || part < 0 || part >= set.count || set.path(part).filename() != name) {
    return std::nullopt;
  }
  return std::pair(set, part);
}

/// Attributes hold UTF-8, so a name that is not has its bytes in a second one, as numbers.
constexpr const char* kPrefixBytes = "part_prefix_bytes";

std::string prefix_in(const Attributes& marks) {
  const std::optional<std::string> numbers = text_in(marks, kPrefixBytes);
  if (!numbers) return text_in(marks, "part_prefix").value_or("");
  std::string name;
  for (const std::string& number : split(*numbers, ' ')) {
    name += static_cast<char>(parse_integer(number).value_or('?'));
  }
  return name;
}

/// Throws InputError unless all of its metadata can be read.
void require_intact(const Container& part, const Attributes& marks) {
  if (marks.contains(kPartChecksum) && text_in(marks, kPartChecksum) != checksum_of(marks)) {
    throw InputError("{} is damaged: its options or part_* attributes have changed",
                     part.path().string());
  }
  for (const DatasetInfo& entry : part.entries()) {
    if (!entry.problem.empty()) {
      throw InputError("{}:{} is damaged: {}", part.path().string(), entry.path, entry.problem);
    }
    std::ignore = part.attributes(entry.path);
  }
}

}  // namespace

fs::path PartSet::path(Index part) const {
  return fmt::format("{}.{}.{}-of-{}.h5", output.string(), hash, part, count);
}

Attributes PartSet::marks() const {
  const std::string name = output.filename();
  Attributes marks{{"part_prefix", name}, {"part_job", hash}, {"part_count", count}};
  if (std::get<std::string>(Json::parse(Json(name).text()).value()) != name) {
    std::vector<std::string> numbers;
    for (const unsigned char byte : name) numbers.push_back(std::to_string(byte));
    marks[kPrefixBytes] = join(numbers, " ");
  }
  return marks;
}

std::optional<PartSet> marked_set(const fs::path& file, const Attributes& marks) {
  const fs::path prefix = prefix_in(marks);
  const double count = number_in(marks, "part_count").value_or(0);
  if (prefix.empty() || prefix.has_parent_path() || !(count >= 1 && count <= kMostParts)) {
    return std::nullopt;
  }
  const PartSet set{prefix == file.filename() ? file : file.parent_path() / prefix,
                    text_in(marks, "part_job").value_or(""), static_cast<Index>(count)};
  return is_plausible(set) ? std::optional(set) : std::nullopt;
}

std::optional<PartSet> parts_behind(const fs::path& output, ThreadPool& pool) {
  std::error_code unknown;
  if (!fs::is_regular_file(output, unknown) || !is_safe_to_open_hdf5(output)) return std::nullopt;
  try {
    const Attributes marks = open_hdf5(output, pool)->attributes("/");
    return marks.contains(kPartIndex) ? std::nullopt : marked_set(output, marks);
  } catch (const Error&) {
    return std::nullopt;
  }
}

fs::file_time_type FoundParts::newest() const {
  fs::file_time_type time = fs::file_time_type::min();
  std::error_code gone;
  for (const Index part : parts) time = std::max(time, fs::last_write_time(set.path(part), gone));
  return time;
}

bool FoundParts::are_from_a_whole_job(ThreadPool& pool) const {
  try {
    return std::ranges::all_of(parts, [&](Index part) {
      return is_safe_to_open_hdf5(set.path(part)) &&
             open_hdf5(set.path(part), pool)->attributes("/").contains(kPartOfWholeJob);
    });
  } catch (const Error&) {
    return false;
  }
}

std::vector<FoundParts> find_parts(const fs::path& output, const FolderListing& listing) {
  std::map<std::pair<std::string, Index>, std::vector<Index>> sets;
  for (const std::string& name : listing.starting_with(output.filename().string() + ".")) {
    std::error_code gone;
    if (const auto named = parse_name(output, name);
        named && fs::exists(output.parent_path() / name, gone)) {
      sets[{named->first.hash, named->first.count}].push_back(named->second);
    }
  }
  std::vector<FoundParts> found;
  for (auto& [job, parts] : sets) {
    std::sort(parts.begin(), parts.end());
    found.push_back({{output, job.first, job.second}, std::move(parts)});
  }
  return found;
}

std::optional<std::string> fault_of(const PartSet& set, Index part, ThreadPool& pool) {
  const fs::path path = set.path(part);
  std::error_code unknown;
  if (!fs::exists(path, unknown)) return path.string() + " is missing";
  if (!is_safe_to_open_hdf5(path)) return path.string() + " is damaged";
  try {
    const ContainerPtr file = open_hdf5(path, pool);
    const Attributes marks = file->attributes("/");
    require_intact(*file, marks);
    const std::optional<PartSet> own = marked_set(path, marks);
    if (!own || own->hash != set.hash || own->count != set.count) {
      return path.string() + " is foreign: it holds no part of this job";
    }
    if (number_in(marks, kPartIndex) != static_cast<double>(part)) {
      return path.string() + " holds another part than its name says";
    }
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

std::vector<std::string> faults_of(const PartSet& set, ThreadPool& pool) {
  std::vector<std::string> faults;
  for (Index part = 0; part < set.count; ++part) {
    if (auto fault = fault_of(set, part, pool)) faults.push_back(std::move(*fault));
  }
  return faults;
}

Json::Object describe_parts(const Container& file, ThreadPool& pool) {
  const Attributes marks = file.attributes("/");
  const std::optional<PartSet> set = marked_set(file.path(), marks);
  if (!set) return {};
  Json::Object facts{{"job_hash", set->hash}, {"count", set->count}};
  if (marks.contains(kPartIndex)) {
    append(facts, {{"index", marks.at(kPartIndex)}, {"output", set->output.string()}});
    return {{"part", facts}};
  }
  const std::vector<std::string> faults = faults_of(*set, pool);
  facts.push_back({"complete", faults.empty()});
  if (!faults.empty()) {
    facts.push_back({"missing", Json::array_of(faults)});
    facts.push_back({"remedy", fmt::format("their rows read as NaN; run the job again with "
                                           "--parts {} --skip-existing",
                                           set->count)});
  }
  return {{"parts", facts}};
}

}  // namespace gpuproc
