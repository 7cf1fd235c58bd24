#pragma once

#include "io/place.hpp"

/// Both need the GIL.
namespace gpuproc::python {

/// An output in memory. Its large arrays take over the memory of results that Python has dropped,
/// since the system takes longer to clear new pages than most jobs take to fill them.
[[nodiscard]] Place place_for_result();

void free_dropped_results();

}  // namespace gpuproc::python
