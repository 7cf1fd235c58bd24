#pragma once

#include <map>
#include <string>

#include "core/index.hpp"

namespace gpuproc {

/// The dimension of an input that an axis of the output runs along, before any crop or looks.
struct AxisOrigin {
  std::string input;
  std::string dimension;  ///< Its path in that input; empty if it has none.
  Index size = 0;
  Index first = 0;  ///< Where the dates of a series begin to overlap.
};

/// By the name of the output's axis.
using AxisOrigins = std::map<std::string, AxisOrigin>;

}  // namespace gpuproc
