#include "core/json.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace gpuproc {
namespace {

struct Convert {
  template <class Plain>
  nlohmann::ordered_json operator()(const Plain& value) const {
    return value;
  }

  nlohmann::ordered_json operator()(const Json::Array& items) const {
    auto array = nlohmann::ordered_json::array();
    for (const Json& item : items) array.push_back(std::visit(*this, item.value()));
    return array;
  }

  nlohmann::ordered_json operator()(const Json::Object& members) const {
    auto object = nlohmann::ordered_json::object();
    for (const Json::Member& member : members) {
      object[member.key] = std::visit(*this, member.value.value());
    }
    return object;
  }
};

Json from_library(const nlohmann::ordered_json& json) {
  if (json.is_object()) {
    Json::Object members;
    for (const auto& [key, value] : json.items()) members.push_back({key, from_library(value)});
    return members;
  }
  if (json.is_array()) {
    Json::Array items;
    for (const nlohmann::ordered_json& item : json) items.push_back(from_library(item));
    return items;
  }
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<Index>();
  if (json.is_number()) return json.get<double>();
  return json.is_string() ? Json(json.get<std::string>()) : Json();
}

/// Converting and copying recurse. The parser's own callback could limit the depth, but makes it
/// quadratic in the length of an array.
void limit_depth(const std::string& text) {
  constexpr int kDeepest = 64;
  Index depth = 0;
  bool in_text = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_text = !in_text;
    if (in_text && c == '\\') ++i;
    if (in_text) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kDeepest)
      throw InputError("JSON is nested more than {} deep", kDeepest);
  }
}

}  // namespace

Json::Json() = default;
Json::Json(Value value) : value_(std::move(value)) {}
Json::Json(bool value) : value_(value) {}
Json::Json(int value) : value_(Index{value}) {}
Json::Json(Index value) : value_(value) {}
Json::Json(double value) : value_(value) {}
Json::Json(const char* text) : value_(std::string(text)) {}
Json::Json(std::string text) : value_(std::move(text)) {}
Json::Json(Array items) : value_(std::move(items)) {}
Json::Json(Object members) : value_(std::move(members)) {}

Json Json::parse(const std::string& text) {
  limit_depth(text);
  try {
    return from_library(nlohmann::ordered_json::parse(text));
  } catch (const nlohmann::json::exception& error) {
    throw InputError("not JSON: {}", error.what());
  }
}

std::string Json::text() const {
  return std::visit(Convert(), value_)
      .dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void append(Json::Object& object, const Attributes& attributes) {
  for (const auto& [key, attribute] : attributes) {
    object.push_back({key, std::visit([](const auto& value) { return Json(value); }, attribute)});
  }
}

}  // namespace gpuproc
