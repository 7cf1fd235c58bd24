#include "core/control_groups.hpp"

#include <fstream>
#include <map>

#include "core/text.hpp"
#include "core/text_file.hpp"

namespace gpuproc {
namespace {

namespace fs = std::filesystem;

struct Group {
  fs::path folder;
  bool version_2;
};

/// For "cpu" and "memory": the process's group, and those above it that are mounted.
using Groups = std::multimap<std::string, Group>;

/// The process's group for each controller of version 1, and under "" that of version 2.
std::map<std::string, fs::path> memberships() {
  std::map<std::string, fs::path> groups;
  std::ifstream lines("/proc/self/cgroup");  // NUMBER:CONTROLLER,CONTROLLER:PATH
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const fs::path path = line.substr(fields[0].size() + fields[1].size() + 2);
    if (fields[1].empty()) groups[""] = path;
    for (const std::string& controller : split(fields[1], ',')) groups[controller] = path;
  }
  return groups;
}

Groups find_groups() {
  const std::map<std::string, fs::path> own = memberships();
  Groups groups;
  std::ifstream lines("/proc/self/mountinfo");  // ID ID DEVICE ROOT PLACE ... - TYPE NAME OPTIONS
  for (std::string line; std::getline(lines, line);) {
    if (line.find(" - cgroup") == std::string::npos) continue;
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const bool version_2 = fields[fields.size() - 3] == "cgroup2";
    for (const std::string controller : {"cpu", "memory"}) {
      const auto group = own.find(version_2 ? "" : controller);
      const bool serves = version_2 ? !own.contains(controller)
                                    : std::ranges::count(split(fields.back(), ','), controller) > 0;
      if (group == own.end() || !serves) continue;
      // A container mounts only its own branch of the tree.
      fs::path folder = fields[4];
      groups.emplace(controller, Group{folder, version_2});
      for (const fs::path& name : group->second.lexically_relative(fields[3])) {
        if (name == "." || name == "..") break;
        groups.emplace(controller, Group{folder /= name, version_2});
      }
    }
  }
  return groups;
}

template <class Limit>
Index tightest(const std::string& controller, const Limit& limit_of) {
  static const Groups groups = find_groups();
  Index least = kHuge;
  for (auto [group, end] = groups.equal_range(controller); group != end; ++group) {
    least = std::min(least, limit_of(group->second));
  }
  return least;
}

}  // namespace

Index memory_left_in_control_groups() {
  return tightest("memory", [](const Group& group) {
    const auto number = [&](const char* file, const char* key, Index otherwise) {
      return parse_integer(value_after(group.folder / file, key)).value_or(otherwise);
    };
    // Above memory.high a process is not killed, but slowed to a crawl.
    const Index limit = group.version_2 ? std::min(number("memory.max", "", kHuge),
                                                   number("memory.high", "", kHuge))
                                        : number("memory.limit_in_bytes", "", kHuge);
    if (limit >= kHuge) return kHuge;
    // Cached file pages are given up on demand, so only anonymous memory counts as taken.
    const Index taken = number("memory.stat", group.version_2 ? "anon " : "total_rss ", 0);
    return std::max<Index>(limit - taken, 0);
  });
}

Index cpus_in_control_groups() {
  return tightest("cpu", [](const Group& group) {
    const auto text = [&](const char* file) { return value_after(group.folder / file, ""); };
    const std::vector<std::string> times =
        split(group.version_2 ? text("cpu.max")
                              : text("cpu.cfs_quota_us") + " " + text("cpu.cfs_period_us"),
              ' ');
    if (times.size() != 2) return kHuge;
    const Index quota = parse_integer(times[0]).value_or(0);
    const Index period = parse_integer(times[1]).value_or(0);
    return quota > 0 && period > 0 ? divide_up(quota, period) : kHuge;
  });
}

}  // namespace gpuproc
