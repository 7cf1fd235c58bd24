#include "options/option_table.hpp"

namespace gpuproc {

std::string OptionTable::text_of(const Json& spelling) {
  if (const auto* word = std::get_if<std::string>(&spelling.value())) return *word;
  if (const auto* number = std::get_if<double>(&spelling.value()))
    return fmt::format("{}", *number);
  return spelling.text();
}

Option& OptionTable::add(Option option) {
  option.section = section_;
  return options_.emplace_back(std::move(option));
}

Option& OptionTable::flag(const std::string& name, bool& target, const std::string& help) {
  Option& option = choice<bool>(name, target, {{"true", true}, {"false", false}}, help);
  option.kind = Option::Kind::flag;
  option.type = Option::Type::boolean;
  option.spell = [&target] { return Json(target); };
  return option;
}

Option& OptionTable::text(const std::string& name, const std::string& placeholder,
                          std::string& target, const std::string& help) {
  return add({name, Option::Kind::value, placeholder, help,
              [&target](const std::string& word) { target = word; },
              [&target] { return target.empty() ? Json() : Json(target); }, Option::Type::text});
}

Option& OptionTable::path(const std::string& name, const std::string& placeholder,
                          std::string& target, const std::string& help) {
  Option& option = text(name, placeholder, target, help);
  option.type = Option::Type::path;
  return option;
}

Option& OptionTable::input(const std::string& name, const std::string& placeholder,
                           std::string& location, const std::string& help) {
  Option& option = path(name, placeholder, location, help);
  option.kind = Option::Kind::input;
  return option;
}

Option* OptionTable::find(const std::string& name) {
  const auto found = std::ranges::find(options_, name, &Option::name);
  return found == options_.end() ? nullptr : &*found;
}

void OptionTable::set(const std::string& name, const std::string& text) {
  const Option* option = find(name);
  if (option == nullptr) throw UsageError(About{name}, "there is no option --{}", name);
  for (const auto& [other, other_text] : given_) {
    const bool rivals = std::ranges::count(option->excludes, other) +
                            std::ranges::count(find(other)->excludes, name) >
                        0;
    if (rivals && text != "false" && other_text != "false") {
      throw UsageError(About{name}, "--{} excludes --{}", other, name);
    }
  }
  try {
    option->set(text);
  } catch (const UsageError& error) {
    throw UsageError(About{name}, "--{}: {}", name, error.what());
  }
  given_.emplace_back(name, text);
}

void OptionTable::set(const OptionTexts& texts) {
  for (const auto& [name, text] : texts) set(name, text);
}

Json::Object OptionTable::record() const {
  Json::Object members;
  for (const Option& option : options_) {
    if (!option.affects_values || !option.spell) continue;
    try {
      if (Json value = option.spell(); !value.is_null()) members.push_back({option.name, value});
    } catch (const UsageError& error) {
      throw UsageError(About{option.name}, "--{}: {}", option.name, error.what());
    }
  }
  return members;
}

void OptionTable::restore(const Json::Object& record) {
  for (const auto& [name, value] : record) {
    if (find(name) == nullptr) continue;
    const auto* several = std::get_if<Json::Array>(&value.value());
    for (const Json& one : several != nullptr ? *several : Json::Array{value}) {
      set(name, text_of(one));
    }
  }
}

}  // namespace gpuproc
