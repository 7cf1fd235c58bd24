#pragma once

#include "core/complex.hpp"
#include "core/index.hpp"

namespace gpuproc {

/// What one stored channel adds to a channel of a job. A beam has a term for each antenna.
struct ChannelTerm {
  Index stored = 0;
  Complex64 weight{1, 0};
};

}  // namespace gpuproc
