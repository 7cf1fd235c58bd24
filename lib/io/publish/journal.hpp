#pragma once

#include <filesystem>
#include <string>
#include <vector>

/// Renaming an output and removing the parts that it makes obsolete are several steps, and a run
/// may be killed between any two. So it first notes them in a journal, for the next run to finish.
namespace gpuproc {

/// Makes the journal that must be written before `temporary` is renamed. The `obsolete` files are
/// parts of its target.
[[nodiscard]] std::string make_journal(const std::filesystem::path& temporary,
                                       const std::vector<std::filesystem::path>& obsolete);

/// True if that rename has happened.
[[nodiscard]] bool was_published(const std::string& journal, const std::filesystem::path& target);

/// Any of the files that has been written again in the meantime stays.
void remove_obsolete(const std::string& journal, const std::filesystem::path& target);

}  // namespace gpuproc
