#include "io/publish/output.hpp"

#include <sys/resource.h>

#include "core/text.hpp"

namespace gpuproc {

void require_room(const StagedPath& staged, Index bytes) {
  const std::string target = staged.target().string();
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(bytes) > limit.rlim_cur) {
    throw OutputError("{} needs {}, but the file size limit (ulimit -f) is {}", target,
                      format_size(bytes), format_size(static_cast<Index>(limit.rlim_cur)));
  }
  std::error_code unknown;
  const auto free = std::filesystem::space(staged.temporary().parent_path(), unknown).available;
  if (!unknown && static_cast<std::uintmax_t>(bytes) > free) {
    throw OutputError("no space for {}: it needs {}, and the disk has {} free", target,
                      format_size(bytes), format_size(static_cast<Index>(free)));
  }
}

}  // namespace gpuproc
