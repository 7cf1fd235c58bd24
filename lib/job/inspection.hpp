#pragma once

#include "core/json.hpp"
#include "io/container.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// What a file or a directory holds, and which operations would take it.
struct Inspection {
  /// An operation that accepts it without any option.
  struct Suggestion {
    std::string operation;
    std::string result;          ///< Names the job's largest dataset, and gives the size of all.
    bool takes_several = false;  ///< The operation takes several inputs, so --out names its output.
  };

  /// What was asked for; or, for a folder that holds one recording, that recording.
  std::filesystem::path path;
  std::vector<DatasetInfo> datasets;
  Attributes attributes;
  Json::Object details;  ///< What its format adds.
  std::vector<Suggestion> suggestions;
};

/// The options that say how an input is stored, which `info` shares with the jobs.
void declare_storage(OptionTable& table, InputOptions& options);

/// Throws InputError.
[[nodiscard]] Inspection inspect(const std::filesystem::path& path, const InputOptions& options);

}  // namespace gpuproc
