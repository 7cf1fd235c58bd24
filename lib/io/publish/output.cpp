#include "io/publish/output.hpp"

#include <sys/resource.h>

#include "core/text.hpp"

namespace gpuproc {

void require_room(const StagedPath& staged, Index bytes) {
  require_room(staged.target(), bytes, bytes);
}

void require_room(const std::filesystem::path& target, Index bytes, Index largest) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(largest) > limit.rlim_cur) {
    throw OutputError("{} needs {}, but the file size limit (ulimit -f) is {}", target.string(),
                      format_size(largest), format_size(static_cast<Index>(limit.rlim_cur)));
  }
  std::error_code unknown;
  const auto disk = std::filesystem::space(target.parent_path() / ".", unknown);
  // Many FUSE file systems report a size of zero.
  if (!unknown && disk.capacity > 0 && static_cast<std::uintmax_t>(bytes) > disk.available) {
    throw OutputError("no space for {}: it needs {}, and the disk has {} free", target.string(),
                      format_size(bytes), format_size(static_cast<Index>(disk.available)));
  }
}

}  // namespace gpuproc
