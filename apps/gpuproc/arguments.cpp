#include "apps/gpuproc/arguments.hpp"

#include <CLI/CLI.hpp>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

/// Windows editors start a UTF-8 file with a byte-order mark.
class TomlAsSaved final : public CLI::ConfigTOML {
 public:
  explicit TomlAsSaved(std::deque<OptionTable>& tables) : tables_(tables) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    if (input.peek() == 0xEF) input.ignore(3);
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(input);
    // Set ahead of its turn, so that a bad option is reported as JSON too.
    for (const CLI::ConfigItem& item : items) {
      if (item.fullname() != "json" || item.inputs != std::vector<std::string>{"true"}) continue;
      for (OptionTable& table : tables_) {
        if (Option* json = table.find("json")) json->set("true");
      }
    }
    return items;
  }

 private:
  std::deque<OptionTable>& tables_;
};

/// CLI11 would read the file name [a] as a list that holds a. No word of a command line can hold a
/// NUL, so one in front hides the bracket until the word has found its place.
std::string hide_bracket(const std::string& word) {
  return word.starts_with('[') ? '\0' + word : word;
}
std::string unhide(const std::string& word) { return word.substr(word.starts_with('\0') ? 1 : 0); }

CLI::Option* add_option(CLI::App& app, OptionTable& table, const Option& option) {
  const std::string name =
      (option.short_name != 0 ? std::string{'-', option.short_name, ','} : "") + "--" + option.name;
  const auto set = [&table, &option](const std::string& text) { table.set(option.name, text); };
  if (option.kind == Option::Kind::flag) {
    const auto set_flag = [set](std::int64_t count) { set(count > 0 ? "true" : "false"); };
    return app.add_flag_function(name, set_flag, option.help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
  if (option.kind == Option::Kind::optional_value) {
    return app.add_flag(name + "{" + option.placeholder + "}", option.help)->each(set);
  }
  if (option.kind == Option::Kind::repeated) {
    const auto set_each = [set](const std::vector<std::string>& texts) {
      std::ranges::for_each(texts, set);
    };
    return app.add_option_function<std::vector<std::string>>(name, set_each, option.help)
        ->type_name(option.placeholder)
        ->allow_extra_args(false);
  }
  return app.add_option_function<std::string>(name, set, option.help)
      ->type_name(option.placeholder)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

}  // namespace

bool Arguments::parse(const std::vector<std::string>& words) {
  CLI::App app(summary_, "gpuproc " + name_);
  app.footer("Example:\n  " + example_);
  app.get_formatter()->column_width(34);
  for (const Positional& positional : positionals_) {
    CLI::Option* added =
        positional.one != nullptr
            ? app.add_option(positional.name, *positional.one, positional.help)->required()
            : app.add_option(positional.name, *positional.many, positional.help);
    added->type_name("");
  }
  for (OptionTable& options : tables_) {
    for (const Option& option : options.options()) {
      CLI::Option* added = add_option(app, options, option)->group(option.section);
      for (const std::string& rival : option.excludes) added->excludes("--" + rival);
    }
  }
  if (takes_config_) {
    app.set_config("--config", "", "Read options from TOML: chunk-rows = 100")
        ->type_name("FILE")
        ->group("Running");
    app.config_formatter(std::make_shared<TomlAsSaved>(tables_));
    app.allow_config_extras(CLI::config_extras_mode::error);
  }

  const auto end = rest_ != nullptr ? std::find(words.begin(), words.end(), "--") : words.end();
  if (end != words.end()) rest_->assign(end + 1, words.end());
  std::vector<std::string> reversed(std::make_reverse_iterator(end), words.rend());
  std::ranges::transform(reversed, reversed.begin(), hide_bracket);
  for (CLI::Option* option : app.get_options()) option->transform(unhide);
  try {
    app.parse(std::move(reversed));
  } catch (const CLI::CallForHelp&) {
    std::fputs(app.help().c_str(), stdout);
    return false;
  } catch (const CLI::ExtrasError&) {
    std::string extras = join(app.remaining(), " ");
    std::erase(extras, '\0');
    throw UsageError("not expected: {}; see {} --help", extras, app.get_name());
  } catch (const CLI::ParseError& error) {
    throw UsageError("{}; see {} --help", error.what(), app.get_name());
  }
  if (takes_config_ && app.count("--config") > 0) config_file_ = app["--config"]->as<std::string>();
  return true;
}

}  // namespace gpuproc
