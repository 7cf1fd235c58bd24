#pragma once

#include <memory>
#include <optional>

#include "ops/operation.hpp"

namespace gpuproc {

struct MatmulOptions {
  std::optional<bool> single_precision;  ///< By default, the wider precision of the two.
  bool tf32 = false;
};

[[nodiscard]] bool in_single_precision(const Source& a, const Source& b, MatmulOptions options);

/// C = A * B, any of which may exceed memory. Throws InputError unless the shapes fit.
[[nodiscard]] std::unique_ptr<Computation> make_matmul(SourcePtr a, SourcePtr b,
                                                       MatmulOptions options);

[[nodiscard]] Operation matmul_operation();

}  // namespace gpuproc
