#pragma once

#include <deque>
#include <functional>

#include "options/values.hpp"

namespace gpuproc {

/// One option, bound to the variable that holds its value.
struct Option {
  enum class Kind {
    flag,            ///< Its text is "true" or "false".
    optional_value,  ///< A flag that may have a value instead of "true": --compress=9.
    value,
    repeated,  ///< Each value adds to the earlier ones.
    input,     ///< Says where the array of this role is: "/path" or "other.h5:/path".
  };

  std::string name;  ///< Without dashes: "sample-rate".
  Kind kind = Kind::value;
  std::string placeholder;  ///< Stands for the value in help texts: "HZ".
  std::string help;
  /// Parses, checks and stores a value. Throws UsageError.
  std::function<void(const std::string&)> set;
  /// The stored value in its one spelling; null if it is unset. An array if it is repeated.
  std::function<Json()> spell;
  std::string section;
  std::vector<std::string> excludes;  ///< Earlier options that cannot be given with this one.
  std::vector<std::string> choices;   ///< If it takes only these.
  char short_name = 0;
  bool affects_values = true;  ///< If not, it is left out of the record.
};

/// Options as a front end passes them: names without dashes, and values as text.
using OptionTexts = std::vector<std::pair<std::string, std::string>>;

/// A set of options. Every front end parses, checks, explains and records them through this table.
class OptionTable {
 public:
  /// The heading in help texts of the options that follow.
  void section(std::string title) { section_ = std::move(title); }

  Option& add(Option option);
  Option& flag(const std::string& name, bool& target, const std::string& help);
  Option& text(const std::string& name, const std::string& placeholder, std::string& target,
               const std::string& help);
  Option& input(const std::string& name, const std::string& placeholder, std::string& location,
                const std::string& help);

  /// Sets `target` to parse(text). Its type, or the one in its std::optional, has a spelling_of().
  template <class Target, class Parse>
  Option& value(const std::string& name, const std::string& placeholder, Target& target,
                Parse parse, const std::string& help) {
    return add({name, Option::Kind::value, placeholder, help,
                [&target, parse](const std::string& word) { target = parse(word); },
                [&target] { return spell(target); }});
  }

  /// An option that may be repeated: each time, parse(text) is added to `items`.
  template <class Item, class Parse>
  Option& list(const std::string& name, const std::string& placeholder, std::vector<Item>& items,
               Parse parse, const std::string& help) {
    const auto spell_all = [&items] {
      Json::Array spelled;
      for (const Item& item : items) spelled.push_back(spelling_of(item));
      return items.empty() ? Json() : Json(spelled);
    };
    return add({name, Option::Kind::repeated, placeholder, help,
                [&items, parse](const std::string& word) { items.push_back(parse(word)); },
                spell_all});
  }

  /// One of some named values, in any letter case. The first name of a value is its spelling.
  template <class T, class Target>
  Option& choice(const std::string& name, Target& target,
                 const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
    std::vector<std::string> names(choices.size());
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = choices[i].first;
    const auto set = [&target, choices, names](const std::string& word) {
      target = choices[values::place_among(names, word)].second;
    };
    const auto name_of_target = [&target, choices] {
      for (const auto& [word, meaning] : choices) {
        if (target == meaning) return Json(word);
      }
      return Json();
    };
    Option& option = add({name, Option::Kind::value, join(names, "|"), help, set, name_of_target});
    option.choices = names;
    return option;
  }

  [[nodiscard]] const std::deque<Option>& options() const { return options_; }
  /// Null if there is none of that name.
  [[nodiscard]] Option* find(const std::string& name);

  /// Throws a UsageError that names the option, if it is unknown or `text` is no value for it.
  void set(const std::string& name, const std::string& text);
  void set(const OptionTexts& texts);
  /// What has been set, in order.
  [[nodiscard]] const OptionTexts& given() const { return given_; }

  /// The canonical options: each that affects values and is set, by name, in its one spelling.
  [[nodiscard]] Json::Object record() const;
  /// Sets options from a record. Those that this table lacks are passed over.
  void restore(const Json::Object& record);

 private:
  template <class T>
  static Json spell(const T& stored) {
    return spelling_of(stored);
  }
  template <class T>
  static Json spell(const std::optional<T>& stored) {
    return stored ? spelling_of(*stored) : Json();
  }

  std::deque<Option> options_;
  std::string section_ = "Options";
  OptionTexts given_;
};

/// Options that were filled in by code and not from text, checked by the same rules: each is
/// spelled and parsed again. `Options` has a member declare(OptionTable&). Throws UsageError.
template <class Options>
[[nodiscard]] Options validated(Options options) {
  OptionTable table;
  options.declare(table);
  const Json::Object record = table.record();
  Options parsed;
  OptionTable parser;
  parsed.declare(parser);
  parser.restore(record);
  return options;
}

}  // namespace gpuproc
