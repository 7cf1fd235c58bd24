#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/attributes.hpp"

namespace gpuproc {

/// A JSON value. It keeps the library's header, which is slow to compile, in json.cpp.
class Json {
 public:
  struct Member;
  using Object = std::vector<Member>;
  using Array = std::vector<Json>;
  using Value = std::variant<std::nullptr_t, bool, Index, double, std::string, Array, Object>;

  Json();
  explicit Json(Value value);
  // NOLINTBEGIN(google-explicit-constructor): literals read as the JSON that they become.
  Json(bool value);
  Json(int value);
  Json(Index value);
  Json(double value);
  Json(const char* text);
  Json(std::string text);
  Json(Array items);
  Json(Object members);
  // NOLINTEND(google-explicit-constructor)

  template <class Items>
  [[nodiscard]] static Json array_of(const Items& items) {
    return Array(items.begin(), items.end());
  }

  /// Throws InputError unless `text` is JSON.
  [[nodiscard]] static Json parse(const std::string& text);

  [[nodiscard]] bool is_null() const { return value_.index() == 0; }
  [[nodiscard]] const Value& value() const { return value_; }
  /// One line. Bytes that are not UTF-8 become U+FFFD.
  [[nodiscard]] std::string text() const;

 private:
  Value value_;
};

struct Json::Member {
  std::string key;
  Json value;
};

void append(Json::Object& object, const Attributes& attributes);

}  // namespace gpuproc
