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
  static constexpr int kDeepest = 64;  // Converting recurses.
  const auto limit_depth = [](int depth, auto /*event*/, auto& /*value*/) {
    if (depth > kDeepest) throw InputError("JSON is nested more than {} deep", kDeepest);
    return true;
  };
  try {
    return from_library(nlohmann::ordered_json::parse(text, limit_depth));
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
