#include "io/hdf5/read/variable_list.hpp"

#include <sys/stat.h>

#include <deque>
#include <set>

#include "core/text.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/read/open_file.hpp"

namespace gpuproc::hdf5 {
namespace {

struct Link {
  std::string name;
  bool hard;
};

std::vector<Link> links_of(hid_t group) {
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link,
                          void* list) -> herr_t {
    static_cast<std::vector<Link>*>(list)->push_back({name, link->type == H5L_TYPE_HARD});
    return 0;
  };
  std::vector<Link> links;
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &links));
  return links;
}

/// The library numbers a file anew each time that a link opens it, so its inode is used.
std::string file_identity(hid_t object) {
  struct stat status {};
  fstat(descriptor_of(object), &status);
  return fmt::format("{}:{}:", status.st_dev, status.st_ino);
}

std::string address_of(hid_t object) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t info{};
  check(H5Oget_info3(object, &info, H5O_INFO_BASIC));
  return {reinterpret_cast<const char*>(&info.token), sizeof info.token};
#else
  H5O_info_t info{};
  check(H5Oget_info2(object, &info, H5O_INFO_BASIC));
  return std::to_string(info.addr);
#endif
}

/// "it is a link to ..., which cannot be opened: "; empty for a hard link.
std::string broken_link(hid_t group, const std::string& name) {
  H5L_info_t link{};
  if (H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD) {
    return {};
  }
  std::string value(link.u.val_size + 1, '\0');
  H5Lget_val(group, name.c_str(), value.data(), link.u.val_size, H5P_DEFAULT);
  const char* file = nullptr;
  const char* path = value.c_str();
  if (link.type == H5L_TYPE_EXTERNAL) {
    H5Lunpack_elink_val(value.data(), link.u.val_size, nullptr, &file, &path);
  }
  return fmt::format("it is a link to {}{}, which is missing or cannot be opened: ",
                     file != nullptr ? std::string(file) + ":" : "", path);
}

Variable unreadable(const std::string& path, std::string type, std::string problem) {
  return {.entry = {.path = path, .type = std::move(type), .problem = std::move(problem)}};
}

}  // namespace

struct VariableList::Place {
  std::string path;
  std::string stored_path;
  std::string file;  // Empty behind a link, which may lead anywhere.
};

struct VariableList::Walk {
  std::vector<Variable> variables;
  std::deque<Place> groups;
  std::set<std::string> listed;
};

void VariableList::visit(const Place& place, hid_t group, const std::string& name, Walk& walk) {
  Id object(H5Oopen(group, name.c_str(), H5P_DEFAULT));
  Place found = place;
  if (found.file.empty()) {
    found.file = file_identity(*object);
    files_.add(file_name_of(*object));
  }
  const bool is_group = H5Iget_type(*object) == H5I_GROUP;
  const std::string octave_type = is_group ? octave_type_of(*object) : "";
  if (octave_type.starts_with("sparse") || (is_group && has_attribute(*object, "MATLAB_sparse"))) {
    walk.variables.push_back(
        unreadable(place.path, "sparse matrix", "it is a sparse matrix; save full() of it"));
    return;
  }
  if (!octave_type.empty()) {
    object = Id(H5Oopen(*object, "value", H5P_DEFAULT));
    found.stored_path += "/value";
  }
  if (H5Iget_type(*object) == H5I_GROUP) {
    // A group is listed once: under its own name, if it has one beside those of links.
    place.file.empty() ? walk.groups.push_back(found) : walk.groups.push_front(found);
  } else if (H5Iget_type(*object) == H5I_DATASET) {
    Variable variable = describe_dataset(*object, octave_type, transpose_);
    variable.entry.path = found.path;
    variable.entry.identity = found.file + address_of(*object);
    variable.stored_path = found.stored_path;
    walk.variables.push_back(std::move(variable));
  }
}

void VariableList::list_group(const Place& place, Walk& walk) {
  const Id group(H5Gopen2(file_.id(), (place.stored_path + "/").c_str(), H5P_DEFAULT));
  if (!walk.listed.insert(place.file + address_of(*group)).second) return;
  for (const Link& link : links_of(*group)) {
    const Place child{place.path + "/" + link.name, place.stored_path + "/" + link.name,
                      link.hard ? place.file : ""};
    if (child.path == "/#refs#" || child.path == "/#subsystem#") continue;  // MATLAB's own.
    try {
      visit(child, *group, link.name, walk);
    } catch (const H5::Exception& exception) {
      const std::string cause = explain(last_cause(exception));
      walk.variables.push_back(
          unreadable(child.path, "unreadable", broken_link(*group, link.name) + cause));
    }
  }
}

const std::vector<Variable>& VariableList::all() {
  if (variables_) return *variables_;
  Walk walk;
  list_group({"", "", file_identity(file_.id())}, walk);
  while (!walk.groups.empty()) {
    const Place place = std::move(walk.groups.front());
    walk.groups.pop_front();
    try {
      list_group(place, walk);
    } catch (const H5::Exception& exception) {
      walk.variables.push_back(
          unreadable(place.path, "unreadable", explain(last_cause(exception))));
    }
  }
  std::sort(walk.variables.begin(), walk.variables.end(),
            [](const Variable& a, const Variable& b) { return a.entry.path < b.entry.path; });
  return variables_.emplace(std::move(walk.variables));
}

const Variable* VariableList::listed(const std::string& path) {
  const auto found = std::lower_bound(
      all().begin(), all().end(), path,
      [](const Variable& variable, const std::string& key) { return variable.entry.path < key; });
  return found != all().end() && found->entry.path == path ? &*found : nullptr;
}

std::optional<Variable> VariableList::find(const std::string& path) {
  if (const Variable* known = variables_ ? listed(path) : nullptr) return *known;
  try {
    Id group(H5Gopen2(file_.id(), "/", H5P_DEFAULT));
    std::string clean;
    std::vector<std::string> names = split(path, '/');
    std::erase(names, "");
    for (const std::string& name : names) {
      Id object(H5Oopen(*group, name.c_str(), H5P_DEFAULT));
      files_.add(file_name_of(*object));
      clean += "/" + name;
      if (H5Iget_type(*object) == H5I_DATASET && &name == &names.back()) {
        Variable variable =
            describe_dataset(*object, name == "value" ? octave_type_of(*group) : "", transpose_);
        variable.entry.path = variable.stored_path = clean;
        return variable;
      }
      group = std::move(object);
    }
  } catch (const H5::Exception& exception) {
    static_cast<void>(last_cause(exception));  // The list has the problem, if there is one.
  }
  if (const Variable* known = listed(path)) return *known;
  for (const Variable& variable : all()) {  // It may lie behind a broken link.
    if (variable.entry.problem.empty() || !path.starts_with(variable.entry.path + "/")) continue;
    return unreadable(path, "unreadable", variable.entry.path + ": " + variable.entry.problem);
  }
  return std::nullopt;
}

}  // namespace gpuproc::hdf5
