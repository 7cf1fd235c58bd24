#pragma once

#include <memory>

#include "core/source.hpp"
#include "pipeline/operation.hpp"

namespace gpuproc {

struct Channels {
  SourcePtr hh;
  SourcePtr hv;
  SourcePtr vh;  ///< May be null.
  SourcePtr vv;
};

/// Single-look C3. Throws InputError unless the channels are images of one shape.
[[nodiscard]] std::unique_ptr<Operation> make_covariance(Channels channels);

}  // namespace gpuproc
