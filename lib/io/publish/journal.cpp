#include "io/publish/journal.hpp"

#include <sys/stat.h>

#include "core/log.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

/// Survives a rename, and tells a file from a later one of the same name.
std::string stamp_of(const fs::path& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return "missing";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

}  // namespace

// The fields are the output's stamp, and then each obsolete file's name and stamp.
std::string make_journal(const fs::path& temporary, const std::vector<fs::path>& obsolete) {
  std::vector<std::string> fields{stamp_of(temporary)};
  for (const fs::path& file : obsolete)
    fields.insert(fields.end(), {file.filename(), stamp_of(file)});
  return join(fields, "/");
}

bool was_published(const std::string& journal, const fs::path& target) {
  return journal.starts_with(stamp_of(target) + "/");
}

void remove_obsolete(const std::string& journal, const fs::path& target) {
  const std::vector<std::string> fields = split(journal, '/');
  for (std::size_t i = 1; i + 1 < fields.size(); i += 2) {
    const fs::path file = target.parent_path() / fields[i];
    if (!fields[i].starts_with(target.filename().string() + ".") || stamp_of(file) != fields[i + 1])
      continue;
    std::error_code error;
    fs::remove(file, error);
    if (error) log::warning("cannot remove {}: {}", file.string(), error.message());
  }
}

}  // namespace gpuproc
