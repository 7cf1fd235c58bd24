#include "io/map/wkt_facts.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "core/text.hpp"
#include "io/text_file.hpp"

namespace gpuproc {
namespace {

std::string letters_and_digits(const std::string& text) {
  std::string kept = lower_case(text);
  std::erase_if(kept, [](unsigned char c) { return std::isalnum(c) == 0; });
  return kept;
}

/// The start of KEYWORD["name", 1, 2, ...], up to any node inside it.
struct WktNode {
  std::string keyword;
  std::string name;
  std::vector<double> numbers;
};

std::vector<WktNode> nodes_of(const std::string& wkt) {
  std::vector<WktNode> nodes(1);
  std::string word;
  bool is_quoted = false;
  for (const char c : wkt) {
    if (c == '"') {
      if (is_quoted && nodes.back().name.empty()) nodes.back().name = word;
      is_quoted = !is_quoted;
    } else if (is_quoted || (c != '[' && c != ']' && c != ',')) {
      word += c;
      continue;
    } else if (c == '[') {
      nodes.push_back({letters_and_digits(word)});
    } else if (const std::optional<double> number = parse_real(trimmed(word))) {
      nodes.back().numbers.push_back(*number);
    }
    word.clear();
  }
  return nodes;
}

}  // namespace

WktFacts::WktFacts(const std::string& wkt) {
  std::string kind;
  for (WktNode& node : nodes_of(wkt)) {
    const std::string& keyword = node.keyword;
    node.numbers.resize(std::max<std::size_t>(node.numbers.size(), 2));
    if (kind.empty() && (keyword.starts_with("proj") || keyword.starts_with("geo"))) kind = keyword;
    if (method.empty() && (keyword == "projection" || keyword == "method"))
      method = letters_and_digits(node.name);
    if (keyword == "parameter") parameters.emplace(letters_and_digits(node.name), node.numbers[0]);
    if (keyword == "primem") prime_meridian = node.numbers[0];
    if (keyword == "spheroid" || keyword == "ellipsoid") {
      semi_major_axis = node.numbers[0];
      inverse_flattening = node.numbers[1];
    }
    // The unit of the coordinates follows the projection in WKT 1, and the axes' kind in WKT 2.
    if (keyword == "cs" && kind != "projcs") unit_metres.reset();
    if ((keyword == "unit" || keyword == "lengthunit") && kind.starts_with("proj") &&
        !method.empty() && !unit_metres && node.numbers[0] > 0) {
      unit_name = node.name;
      unit_metres = node.numbers[0];
    }
    // What follows is a height's system, or a way to another datum.
    if (keyword.starts_with("vert") || keyword == "targetcrs") break;
  }
  is_geographic = kind.starts_with("geo");
}

std::optional<double> WktFacts::parameter(std::initializer_list<const char*> names) const {
  for (const char* name : names) {
    if (const auto found = parameters.find(name); found != parameters.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace gpuproc
