#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "io/posix_file.hpp"

namespace gpuproc {

/// TMPDIR, or else /var/tmp, since /tmp is often held in memory.
[[nodiscard]] std::filesystem::path usual_scratch_folder();

/// A file without a name, so that it goes with the process. Throws OutputError.
[[nodiscard]] std::unique_ptr<PosixFile> make_scratch_file(const std::filesystem::path& folder,
                                                           const std::string& label,
                                                           const About& about);

}  // namespace gpuproc
