#pragma once

#include <vector>

#include "ops/polsar/series/acquisition.hpp"

namespace gpuproc::polsar {

/// Sorts the scenes by their dates. If one has none, all keep their order and lose their dates.
/// Throws InputError, with the names, for several bursts or tracks, for a date that is there twice,
/// and for dates out of order among scenes that have none.
void put_in_order(std::vector<Acquisition>& scenes);

}  // namespace gpuproc::polsar
