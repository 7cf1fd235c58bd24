#pragma once

#include "plot/hints.hpp"

namespace gpuproc::polsar {

/// The key of 8 or 16 Wishart classes, from the label 0 on.
[[nodiscard]] std::vector<plot::ClassMap::Class> class_key(int count);

}  // namespace gpuproc::polsar
