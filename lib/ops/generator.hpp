#pragma once

#include <functional>
#include <memory>

#include "pipeline/computation.hpp"

namespace gpuproc {

/// Writes the row-major `elements` of the layout's dataset number `dataset` to `out`, in its type.
/// It is called from several threads, and a value must depend only on its position.
using Generate = std::function<void(Index dataset, Range elements, std::byte* out)>;

/// A computation without inputs, whose values are made on the host.
[[nodiscard]] std::unique_ptr<Computation> make_generator(Layout layout, Generate generate);

}  // namespace gpuproc
