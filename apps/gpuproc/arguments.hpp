#pragma once

#include <memory>

#include "options/option_table.hpp"

namespace gpuproc {

/// One command's command line. Only arguments.cpp includes CLI11, whose header is slow to compile.
class Arguments {
 public:
  Arguments(std::string name, std::string summary, std::string example)
      : name_(std::move(name)), summary_(std::move(summary)), example_(std::move(example)) {}

  /// A new table, whose options parse() will set.
  [[nodiscard]] OptionTable& table() { return tables_.emplace_back(); }
  /// A positional argument that must be given.
  void word(const std::string& name, std::string& target, const std::string& help) {
    positionals_.push_back({name, help, &target, nullptr});
  }
  /// A positional argument that takes any number of words.
  void words(const std::string& name, std::vector<std::string>& target, const std::string& help) {
    positionals_.push_back({name, help, nullptr, &target});
  }
  /// The words after the first `--` go to `target`, unparsed.
  void rest(std::vector<std::string>& target) { rest_ = &target; }
  /// Adds --config, a TOML file of `option = value` lines that the command line overrides.
  void allow_config_file() { takes_config_ = true; }
  /// For a command line that is parsed in pieces: the options in all of it override the file.
  void part_of(std::vector<std::string> whole_line) { whole_line_ = std::move(whole_line); }
  /// The help lists these options first, in this order, under a heading of their own.
  void list_first(const std::vector<std::string>& names) {
    first_.insert(first_.end(), names.begin(), names.end());
  }
  /// The help leaves these options out. They are parsed like any other.
  void leave_unlisted(const std::vector<std::string>& names) {
    unlisted_.insert(unlisted_.end(), names.begin(), names.end());
  }

  /// False if it printed the help, or the choices of an option, instead. Throws UsageError.
  [[nodiscard]] bool parse(const std::vector<std::string>& words);
  /// After parse(): the file that --config named, or nothing.
  [[nodiscard]] const std::string& config_file() const { return config_file_; }

 private:
  struct Positional {
    std::string name;
    std::string help;
    std::string* one;
    std::vector<std::string>* many;
  };

  [[nodiscard]] std::string help() const;

  std::string name_;
  std::string summary_;
  std::string example_;
  std::deque<OptionTable> tables_;
  std::vector<Positional> positionals_;
  std::vector<std::string> first_;
  std::vector<std::string> unlisted_;
  std::vector<std::string>* rest_ = nullptr;
  bool takes_config_ = false;
  std::vector<std::string> whole_line_;
  std::string config_file_;
};

}  // namespace gpuproc
