#include "ops/polsar/classify/class_key.hpp"

#include <fmt/core.h>

namespace gpuproc::polsar {

/// Hues are those of a Pauli image. A class is named after its seed, from which it may move away.
std::vector<plot::ClassMap::Class> class_key(int count) {
  using Class = plot::ClassMap::Class;
  const std::vector<Class> seeds{
      {"double bounce", {0.8, 0.1, 0.1}},   {"dipole", {0.85, 0.75, 0.1}},
      {"smooth surface", {0.1, 0.2, 0.65}}, {"multiple", {0.9, 0.45, 0.1}},
      {"vegetation", {0.35, 0.7, 0.2}},     {"rough surface", {0.15, 0.6, 0.8}},
      {"random multiple", {0.6, 0.2, 0.6}}, {"random volume", {0.05, 0.38, 0.15}}};
  std::vector<Class> key{{"No data", {0.6, 0.6, 0.6}}};
  for (int label = 1; label <= count; ++label) {
    Class& one = key.emplace_back(seeds[(label - 1) % 8]);
    one.meaning =
        count == 8 ? fmt::format("{} (seed: {})", label, one.meaning) : std::to_string(label);
    for (double& primary : one.colour) primary = label > 8 ? 0.55 + 0.45 * primary : primary;
  }
  return key;
}

}  // namespace gpuproc::polsar
