#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpuproc {

struct BatchFile {
  std::string input;
  std::string stem;  ///< What its outputs are named after.
};

/// The names in a file, or on stdin for "-": one a line, or ended by NUL as `find -print0` does.
[[nodiscard]] std::vector<std::string> read_name_list(const std::string& path);

/// Throws UsageError if two inputs have one stem, or one has none.
[[nodiscard]] std::vector<BatchFile> with_stems(const std::vector<std::string>& inputs);

/// Knows a batch's inputs under any name, so that no job replaces another one's input.
class InputIdentities {
 public:
  explicit InputIdentities(const std::vector<BatchFile>& files);
  /// Throws OutputError if `output` is one of them.
  void refuse(const std::string& output) const;

 private:
  std::vector<std::pair<std::uintmax_t, std::uintmax_t>> sorted_;  ///< Device and inode.
};

}  // namespace gpuproc
