#pragma once

#include <map>
#include <string>

#include "ops/polsar/inputs/scene.hpp"
#include "options/option_table.hpp"

namespace gpuproc::polsar {

/// --gain, which multiplies channels, or those from which stored matrices were made.
class GainOptions {
 public:
  void declare(OptionTable& table);
  /// `place` names the input in errors. Gains of 1 are then left out of the record.
  void apply(Scene& scene, const std::string& place);

 private:
  struct Gain {
    double amplitude;
    double degrees;
  };

  void add(const std::string& text);
  [[nodiscard]] Json spell() const;
  void apply_to_matrices(StoredMatrices& matrices, const std::string& place) const;

  std::map<std::string, Gain> gains_;  ///< The key is the channel's name in lower case.
};

}  // namespace gpuproc::polsar
