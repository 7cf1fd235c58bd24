#pragma once

#include <memory>
#include <optional>

#include "pipeline/operation.hpp"

namespace gpuproc {

struct MatmulOptions {
  std::optional<bool> single_precision;  ///< By default, the wider precision of the two.
  bool tf32 = false;
};

/// C = A * B, any of which may exceed memory. Throws InputError unless the shapes fit.
[[nodiscard]] std::unique_ptr<Operation> make_matmul(SourcePtr a, SourcePtr b,
                                                     MatmulOptions options);

}  // namespace gpuproc
