#pragma once

#include "core/json.hpp"
#include "io/container.hpp"

namespace gpuproc {

/// What a file or a directory holds, and which operations would take it.
struct Inspection {
  /// An operation that accepts it without any option.
  struct Suggestion {
    std::string operation;
    std::string result;  ///< Its largest dataset, and the size of all.
  };

  std::vector<DatasetInfo> datasets;
  Attributes attributes;
  Json::Object details;  ///< What its format adds.
  std::vector<Suggestion> suggestions;
};

/// Throws InputError.
[[nodiscard]] Inspection inspect(const std::filesystem::path& path, InputOptions options);

}  // namespace gpuproc
