#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>

#include "core/index.hpp"

namespace gpuproc {

using Attribute = std::variant<std::string, Index, double>;
using Attributes = std::map<std::string, Attribute>;

[[nodiscard]] std::optional<double> number_in(const Attributes& attributes,
                                              const std::string& name);
[[nodiscard]] std::optional<std::string> text_in(const Attributes& attributes,
                                                 const std::string& name);

}  // namespace gpuproc
