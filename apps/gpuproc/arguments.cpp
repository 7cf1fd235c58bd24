#include "apps/gpuproc/arguments.hpp"

#include <CLI/CLI.hpp>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

Arguments::Setter naming_errors(const std::string& name, const Arguments::Setter& set) {
  return [name, set](const std::string& text) {
    try {
      set(text);
    } catch (const UsageError& error) {
      throw UsageError("{}: {}", name, error.what());
    }
  };
}

/// Windows editors start a UTF-8 file with a byte-order mark.
class TomlAsSaved final : public CLI::ConfigTOML {
 public:
  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    if (input.peek() == 0xEF) input.ignore(3);
    return CLI::ConfigTOML::from_config(input);
  }
};

}  // namespace

Arguments::Arguments(const std::string& name, const std::string& summary,
                     const std::string& example)
    : app_(std::make_unique<CLI::App>(summary, "gpuproc " + name)) {
  app_->footer("Example:\n  " + example);
  app_->get_formatter()->column_width(34);
}

Arguments::~Arguments() = default;

void Arguments::flag(const std::string& name, bool& target, const std::string& help) {
  app_->add_flag(name, target, help)->group(section_);
}

void Arguments::flag_with_value(const std::string& name, const std::string& implied,
                                const Setter& set, const std::string& help) {
  const Setter named = naming_errors(name, set);
  app_->add_flag(name + "{" + implied + "}", help)
      ->each([named, implied](const std::string& text) {
        if (text != "false") named(text == "true" ? implied : text);  // As TOML may spell it.
      })
      ->group(section_);
}

void Arguments::option(const std::string& name, const std::string& value_name, const Setter& set,
                       const std::string& help) {
  app_->add_option_function<std::string>(name, naming_errors(name, set), help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
      ->group(section_);
}

void Arguments::repeated(const std::string& name, const std::string& value_name, const Setter& add,
                         const std::string& help) {
  const auto add_all = [named = naming_errors(name, add)](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) named(text);
  };
  app_->add_option_function<std::vector<std::string>>(name, add_all, help)
      ->type_name(value_name)
      ->allow_extra_args(!name.starts_with('-'))
      ->group(section_);
}

void Arguments::required(const std::string& name, std::string& target, const std::string& help) {
  app_->add_option(name, target, help)->type_name("")->required()->group(section_);
}

void Arguments::text(const std::string& name, const std::string& value_name, std::string& target,
                     const std::string& help) {
  option(
      name, value_name, [&target](const std::string& word) { target = word; }, help);
}

void Arguments::exclude_each_other(const std::string& name, const std::string& other) {
  app_->get_option(name)->excludes(app_->get_option(other));
}

void Arguments::allow_config_file() {
  app_->set_config("--config", "", "Read options from TOML: chunk-rows = 100")
      ->type_name("FILE")
      ->group(section_);
  app_->config_formatter(std::make_shared<TomlAsSaved>());
  app_->allow_config_extras(CLI::config_extras_mode::error);
}

bool Arguments::parse(const std::vector<std::string>& words) {
  const auto end = rest_ != nullptr ? std::find(words.begin(), words.end(), "--") : words.end();
  if (end != words.end()) rest_->assign(end + 1, words.end());
  try {
    app_->parse(std::vector<std::string>(std::make_reverse_iterator(end), words.rend()));
  } catch (const CLI::CallForHelp&) {
    std::fputs(app_->help().c_str(), stdout);
    return false;
  } catch (const CLI::ExtrasError&) {
    throw UsageError("not expected: {}; see {} --help", join(app_->remaining(), " "),
                     app_->get_name());
  } catch (const CLI::ParseError& error) {
    throw UsageError("{}; see {} --help", error.what(), app_->get_name());
  }
  return true;
}

Index Arguments::declared() const { return length_of(std::as_const(*app_).get_options()); }

std::vector<std::pair<std::string, std::string>> Arguments::given(Index first) const {
  std::vector<std::pair<std::string, std::string>> options;
  for (const CLI::Option* option : std::as_const(*app_).get_options()) {
    if (first-- == 0) break;
    for (const std::string& text : option->results())
      options.emplace_back(option->get_name(), text);
  }
  return options;
}

}  // namespace gpuproc
