#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/index.hpp"

namespace CLI {
class App;
}

namespace gpuproc {

/// One command's options. Only arguments.cpp includes CLI11, whose header is slow to compile.
/// A name without dashes is a positional argument.
class Arguments {
 public:
  /// Takes a value's text; it throws UsageError, to which the option's name is added.
  using Setter = std::function<void(const std::string&)>;

  Arguments(const std::string& name, const std::string& summary, const std::string& example);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments();

  /// The heading in --help of the options that follow.
  void section(std::string title) { section_ = std::move(title); }

  void flag(const std::string& name, bool& target, const std::string& help);
  /// `--name` or `--name=VALUE`; never takes the next word.
  void flag_with_value(const std::string& name, const std::string& implied, const Setter& set,
                       const std::string& help);
  void option(const std::string& name, const std::string& value_name, const Setter& set,
              const std::string& help);
  /// An option that may be given many times, or a positional argument that takes many words.
  void repeated(const std::string& name, const std::string& value_name, const Setter& add,
                const std::string& help);
  void required(const std::string& name, std::string& target, const std::string& help);
  void text(const std::string& name, const std::string& value_name, std::string& target,
            const std::string& help);

  /// Sets `target` to parse(text); see values.hpp for parsers.
  template <class Target, class Parse>
  void value(const std::string& name, const std::string& value_name, Target& target,
             const Parse& parse, const std::string& help) {
    option(
        name, value_name,
        [&target, parser = std::decay_t<Parse>(parse)](const std::string& word) {
          target = parser(word);
        },
        help);
  }

  /// The words after the first `--` go to `target`, unparsed.
  void rest(std::vector<std::string>& target) { rest_ = &target; }

  void exclude_each_other(const std::string& name, const std::string& other);
  /// Adds --config, a TOML file of `option = value` lines that the command line overrides.
  void allow_config_file();

  /// False if it printed the help instead. Throws UsageError.
  [[nodiscard]] bool parse(const std::vector<std::string>& words);

  /// How many options there are so far.
  [[nodiscard]] Index declared() const;
  /// The long name and the values of each of the `first` options that was given, also through
  /// --config, in the order of their declaration.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> given(Index first = kHuge) const;

 private:
  std::unique_ptr<CLI::App> app_;
  std::string section_ = "Options";
  std::vector<std::string>* rest_ = nullptr;
};

}  // namespace gpuproc
