#include "apps/gpuproc/arguments.hpp"

#include <CLI/CLI.hpp>
#include <map>

#include "apps/gpuproc/config_file.hpp"
#include "apps/gpuproc/console.hpp"
#include "apps/gpuproc/help_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

/// Where the configuration file set each option that the command line left to it.
using Places = std::map<std::string, std::string>;

std::string file_of(const CLI::App& app) { return app["--config"]->as<std::string>(); }

/// Hands CLI11 the settings of --config, once it has read the command line.
class ConfigFile final : public CLI::ConfigTOML {
 public:
  ConfigFile(const CLI::App& app, const std::vector<std::string>& whole_line,
             std::deque<OptionTable>& tables, Places& places)
      : app_(app), whole_line_(whole_line), tables_(tables), places_(places) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& /*opened*/) const override {
    std::vector<CLI::ConfigItem> items;
    std::vector<Setting> settings = read_config_file(file_of(app_));
    // This one is set ahead of its turn, so that a bad option is reported as JSON too.
    std::ranges::stable_partition(settings, [](const Setting& s) { return s.key == "json"; });
    for (const Setting& setting : settings) {
      const Option& option = declared(setting);
      const CLI::Option& parsed = *app_["--" + option.name];
      const std::vector<std::string> texts = values_for(setting, option);
      if (is_overridden(parsed)) continue;
      // CLI11 would hold even a flag that is off against its rival.
      if (texts.empty() || (texts.front() == "false" && !parsed.get_excludes().empty())) continue;
      if (option.name == "json") option.set(texts.front());
      items.push_back({{}, option.name, texts});
      places_[option.name] = setting.place;
    }
    return items;
  }

 private:
  [[nodiscard]] bool is_overridden(const CLI::Option& parsed) const {
    const auto is_given = [this](const CLI::Option* option) {
      const auto names_it = [option](const std::string& word) {
        return word.starts_with('-') && option->check_name(word.substr(0, word.find('=')));
      };
      return option->count() > 0 || std::ranges::any_of(whole_line_, names_it);
    };
    return is_given(&parsed) || std::ranges::any_of(parsed.get_excludes(), is_given);
  }

  [[nodiscard]] const Option& declared(const Setting& setting) const {
    for (OptionTable& table : tables_) {
      if (const Option* option = table.find(setting.key)) return *option;
    }
    throw UsageError("{}: '{}' is not the long name of an option; see {} --help", setting.place,
                     setting.key, app_.get_name());
  }

  const CLI::App& app_;
  const std::vector<std::string>& whole_line_;
  std::deque<OptionTable>& tables_;
  Places& places_;
};

/// CLI11 would read the file name [a] as a list that holds a. No word of a command line can hold a
/// NUL, so one in front hides the bracket until the word has found its place.
std::string hide_bracket(const std::string& word) {
  return word.starts_with('[') ? '\0' + word : word;
}
std::string unhide(const std::string& word) { return word.substr(word.starts_with('\0') ? 1 : 0); }

CLI::Option* add_option(CLI::App& app, OptionTable& table, const Option& option,
                        const Places& places) {
  const std::string name =
      (option.short_name != 0 ? std::string{'-', option.short_name, ','} : "") + "--" + option.name;
  const auto set = [&table, &option, &places](const std::string& text) {
    try {
      table.set(option.name, text);
    } catch (const UsageError& error) {
      if (!places.contains(option.name)) throw;
      throw UsageError(About{option.name}, "{}: {}", places.at(option.name), error.what());
    }
  };
  if (option.kind == Option::Kind::flag) {
    const auto set_flag = [set](std::int64_t count) { set(count > 0 ? "true" : "false"); };
    return app.add_flag_function(name, set_flag)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
  if (option.kind == Option::Kind::optional_value) {
    return app.add_flag(name)->each(set);
  }
  if (option.kind == Option::Kind::repeated) {
    const auto set_each = [set](const std::vector<std::string>& texts) {
      std::ranges::for_each(texts, set);
    };
    return app.add_option_function<std::vector<std::string>>(name, set_each)
        ->allow_extra_args(false);
  }
  return app.add_option_function<std::string>(name, set)->multi_option_policy(
      CLI::MultiOptionPolicy::TakeLast);
}

std::string label_of(const Option& option) {
  std::string label = option.short_name != 0 ? std::string{'-', option.short_name, ',', ' '} : "";
  label += "--" + option.name;
  if (option.kind == Option::Kind::flag) return label;
  if (option.kind == Option::Kind::optional_value) return label + "[=" + option.placeholder + "]";
  return label + " " + option.placeholder + (option.kind == Option::Kind::repeated ? " ..." : "");
}

}  // namespace

std::string Arguments::help() const {
  std::string usage = "gpuproc " + name_;
  std::vector<HelpEntry> entries;
  for (const Positional& positional : positionals_) {
    const std::string label = positional.name + (positional.many != nullptr ? "..." : "");
    usage += " " + label;
    entries.push_back({"Arguments", label, positional.help});
  }
  usage += rest_ != nullptr ? " [options] -- COMMAND [options]" : " [options]";

  std::vector<const Option*> others;
  for (const OptionTable& table : tables_) {
    for (const Option& option : table.options()) {
      if (std::ranges::count(unlisted_, option.name) == 0) others.push_back(&option);
    }
  }
  for (const std::string& name : first_) {
    const auto found = std::ranges::find(others, name, &Option::name);
    if (found == others.end()) continue;
    entries.push_back({"Main options", label_of(**found), (*found)->help});
    others.erase(found);
  }
  for (const Option* option : others) {
    const bool is_further = !first_.empty() && option->section == "Options";
    entries.push_back(
        {is_further ? "More options" : option->section, label_of(*option), option->help});
  }
  if (takes_config_) {
    entries.push_back({"Running", "--config FILE",
                       "Read options from a TOML file, with lines such as threads = 8"});
  }
  entries.push_back({takes_config_ ? "Output" : "Options", "-h, --help", "Print this text"});
  return fmt::format("{}\n\nUsage: {}\n\nExample:\n  {}\n{}", summary_, usage, example_,
                     list_by_section(entries));
}

bool Arguments::parse(const std::vector<std::string>& words) {
  if (words.size() == 2 && words.front() == "--choices-of") {  // The bash completion asks this.
    for (OptionTable& options : tables_) {
      const Option* option = options.find(words.back());
      if (option != nullptr && option->kind != Option::Kind::flag)
        print_line(join(option->choices, " "));
    }
    return false;
  }
  CLI::App app(summary_, "gpuproc " + name_);
  for (const Positional& positional : positionals_) {
    if (positional.one != nullptr) {
      app.add_option(positional.name, *positional.one)->required();
    } else {
      app.add_option(positional.name, *positional.many);
    }
  }
  Places places;
  for (OptionTable& options : tables_) {
    for (const Option& option : options.options()) {
      CLI::Option* added = add_option(app, options, option, places);
      for (const std::string& rival : option.excludes) added->excludes("--" + rival);
    }
  }
  if (takes_config_) {
    app.set_config("--config");
    app.config_formatter(std::make_shared<ConfigFile>(app, whole_line_, tables_, places));
  }

  const auto end = rest_ != nullptr ? std::find(words.begin(), words.end(), "--") : words.end();
  if (end != words.end()) rest_->assign(end + 1, words.end());
  std::vector<std::string> reversed(std::make_reverse_iterator(end), words.rend());
  std::ranges::transform(reversed, reversed.begin(), hide_bracket);
  for (CLI::Option* option : app.get_options()) option->transform(unhide);
  try {
    app.parse(std::move(reversed));
  } catch (const CLI::CallForHelp&) {
    std::fputs(help().c_str(), stdout);
    return false;
  } catch (const CLI::ExtrasError&) {
    std::string extras = join(app.remaining(), " ");
    std::erase(extras, '\0');
    throw UsageError("not expected: {}; see {} --help", extras, app.get_name());
  } catch (const CLI::ParseError& error) {
    const std::string with = places.empty() ? "" : ", with " + file_of(app);
    throw UsageError("{}{}; see {} --help", error.what(), with, app.get_name());
  }
  if (takes_config_ && app.count("--config") > 0) config_file_ = file_of(app);
  return true;
}

}  // namespace gpuproc
