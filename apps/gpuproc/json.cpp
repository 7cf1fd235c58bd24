#include "apps/gpuproc/json.hpp"

#include <cstdio>
#include <nlohmann/json.hpp>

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

std::string Json::text() const {
  return std::visit(Convert(), value_)
      .dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void append(Json::Object& object, const Attributes& attributes) {
  for (const auto& [key, attribute] : attributes) {
    object.push_back({key, std::visit([](const auto& value) { return Json(value); }, attribute)});
  }
}

void print_line(std::string_view line) {
  const std::string whole = std::string(line) + '\n';
  std::fwrite(whole.data(), 1, whole.size(), stdout);
  std::fflush(stdout);
}

}  // namespace gpuproc
