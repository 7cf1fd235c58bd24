#include "core/attributes.hpp"

namespace gpuproc {
namespace {

template <class T>
const T* find(const Attributes& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

}  // namespace

std::optional<double> number_in(const Attributes& attributes, const std::string& name) {
  if (const auto* real = find<double>(attributes, name)) return *real;
  if (const auto* whole = find<Index>(attributes, name)) return static_cast<double>(*whole);
  return std::nullopt;
}

std::optional<std::string> text_in(const Attributes& attributes, const std::string& name) {
  if (const auto* text = find<std::string>(attributes, name)) return *text;
  return std::nullopt;
}

}  // namespace gpuproc
