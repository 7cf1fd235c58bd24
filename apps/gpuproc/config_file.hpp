#pragma once

#include <string>
#include <vector>

#include "options/option_table.hpp"

namespace gpuproc {

/// One `key = value` of a configuration file.
struct Setting {
  struct Value {
    std::string text;
    bool is_quoted = false;
  };

  std::string place;  ///< For messages: "job.toml:3".
  std::string key;
  /// The items of an array, or the words between commas and spaces. A lone key has "true".
  std::vector<Value> values;
  std::string bare;              ///< The value as it stands, if it has neither quotes nor brackets.
  bool comment_touches = false;  ///< A # follows `bare` without a space.
};

/// Reads flat TOML, in which a value may also be bare words, as in `device = cpu`. No TOML library
/// takes those. Throws a UsageError that names the file and the line.
[[nodiscard]] std::vector<Setting> read_config_file(const std::string& path);

/// The texts that `setting` gives to `option`, which is null for a positional argument. Throws
/// UsageError where they are unclear.
[[nodiscard]] std::vector<std::string> values_for(const Setting& setting, const Option* option);

}  // namespace gpuproc
