#pragma once

#include <deque>
#include <functional>
#include <type_traits>

#include "options/values.hpp"

namespace gpuproc {

/// One option, bound to the variable that holds its value.
struct Option {
  /// How the option is given.
  enum class Kind {
    flag,            ///< The option's text is "true" or "false".
    optional_value,  ///< A flag that may have a value instead of "true": --compress=9.
    value,
    repeated,  ///< Each value adds to the earlier ones.
    input,     ///< Says where the array of this role is: "/path" or "other.h5:/path".
  };

  /// What one value is. A front end that has values other than text spells them by this.
  enum class Type {
    boolean,
    number,
    choice,  ///< One of `choices`.
    text,
    path,
    interval,  ///< Numbers between colons: A:B, A:B:STEP. An input's gates may be typed so too.
    extent,    ///< ROWSxCOLUMNS
    share,     ///< K/N
    list,      ///< Any number of like items between commas.
    compound,  ///< It has a syntax of its own, in which any fields lie between commas.
  };

  std::string name;  ///< The name without dashes: "sample-rate".
  Kind kind = Kind::value;
  std::string placeholder;  ///< Stands for the value in help texts, and is for nothing else: "HZ".
  std::string help;
  /// Parses, checks and stores a value. Throws UsageError.
  std::function<void(const std::string&)> set;
  /// The stored value in its one spelling; null if it is unset. An array if it is repeated.
  std::function<Json()> spell;
  Type type = Type::compound;
  std::vector<std::string> choices;  ///< The words that it takes, which a shell completes.
  std::string section;
  std::vector<std::string> excludes;  ///< Earlier options that cannot be given with this one.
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
  /// The name of a file or a folder.
  Option& path(const std::string& name, const std::string& placeholder, std::string& target,
               const std::string& help);
  Option& input(const std::string& name, const std::string& placeholder, std::string& location,
                const std::string& help);

  /// Sets `target` to parse(text). Its type, or the one in its std::optional, has a spelling_of().
  /// The option's type follows from what `parse` returns; set it where that is a struct of your own
  /// whose fields do not lie between commas.
  template <class Target, class Parse>
  Option& value(const std::string& name, const std::string& placeholder, Target& target,
                Parse parse, const std::string& help) {
    return add(
        {name, Option::Kind::value, placeholder, help,
         [&target, parse = std::move(parse)](const std::string& word) { target = parse(word); },
         [&target] { return spell(target); }, type_parsed_by<Parse>()});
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
                spell_all, type_parsed_by<Parse>()});
  }

  /// An option whose one value is items between commas, each read by `parse`: --axes sample,pulse.
  template <class Item, class Parse>
  Option& comma_list(const std::string& name, const std::string& placeholder,
                     std::vector<Item>& items, Parse parse, const std::string& help) {
    const auto set_all = [&items, parse](const std::string& text) {
      items.clear();
      for (const std::string& word : split(text, ',')) items.push_back(parse(word));
    };
    const auto spell_all = [&items] {
      std::vector<std::string> words;
      words.reserve(items.size());
      for (const Item& item : items) words.push_back(text_of(spelling_of(item)));
      return items.empty() ? Json() : Json(join(words, ","));
    };
    return add(
        {name, Option::Kind::value, placeholder, help, set_all, spell_all, Option::Type::list});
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
    return add({name, Option::Kind::value, join(names, "|"), help, set, name_of_target,
                Option::Type::choice, names});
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
  template <class Parse>
  static constexpr Option::Type type_parsed_by() {
    using Value = std::remove_cvref_t<std::invoke_result_t<Parse, const std::string&>>;
    if (std::is_arithmetic_v<Value>) return Option::Type::number;
    if (std::is_same_v<Value, std::string>) return Option::Type::text;
    if (std::is_same_v<Value, Extent>) return Option::Type::extent;
    if (std::is_same_v<Value, Range> || std::is_same_v<Value, Sequence>) {
      return Option::Type::interval;
    }
    return Option::Type::compound;
  }

  /// A spelling as the text that parses back to its value.
  static std::string text_of(const Json& spelling);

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
