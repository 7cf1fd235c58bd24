#pragma once

#include <filesystem>
#include <memory>

namespace gpuproc {

struct ArraySet;

/// Where an input or an output is: in the file system, or in memory.
struct Place {
  std::filesystem::path path;  ///< For arrays in memory, this is only a name for messages.
  std::shared_ptr<ArraySet> arrays;

  [[nodiscard]] bool in_memory() const { return arrays != nullptr; }
};

}  // namespace gpuproc
