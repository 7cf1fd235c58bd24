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
    bool comment_touches = false;  ///< A # follows the unquoted text without a space.
  };

  std::string place;  ///< Where the setting stands, for messages: "job.toml:3".
  std::string key;
  bool is_array = false;
  std::vector<Value> values;  ///< Exactly one, unless it is an array.
};

/// Reads flat TOML, in which a value may also lack its quotes, as in `device = cpu`. No TOML
/// library takes that. Throws a UsageError that names the file and the line.
[[nodiscard]] std::vector<Setting> read_config_file(const std::string& path);

/// The texts that `setting` gives to `option`. Throws UsageError if they do not suit its type.
[[nodiscard]] std::vector<std::string> values_for(const Setting& setting, const Option& option);

}  // namespace gpuproc
