#include "io/scratch_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace gpuproc {

std::filesystem::path usual_scratch_folder() {
  if (const char* named = std::getenv("TMPDIR"); named != nullptr && *named != 0) return named;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

std::unique_ptr<PosixFile> make_scratch_file(const std::filesystem::path& folder,
                                             const std::string& label, const About& about) {
  std::string name = folder / ".gpuproc-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) {
    throw OutputError(about, "cannot create {}: {}", label, std::generic_category().message(errno));
  }
  unlink(name.c_str());
  auto file = std::make_unique<PosixFile>(descriptor, Fault::output, label);
  ::close(descriptor);
  return file;
}

}  // namespace gpuproc
