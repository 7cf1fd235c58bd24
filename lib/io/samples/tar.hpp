#pragma once

#include <map>
#include <memory>
#include <string>

#include "io/read/raw_source.hpp"

namespace gpuproc {

/// The files in an uncompressed tar archive, by their paths. They are read where they lie, so a
/// large recording needs no unpacking. Throws InputError, which calls the archive `name`.
[[nodiscard]] std::map<std::string, FileExtent> files_in_tar(
    const std::shared_ptr<const PosixFile>& archive, const std::string& name);

}  // namespace gpuproc
