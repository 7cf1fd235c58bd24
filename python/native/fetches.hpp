#pragma once

#include <nanobind/nanobind.h>

#include "io/memory/array_set.hpp"
#include "io/memory/fetch_queue.hpp"

/// Arrays that Python reads for a job, piece by piece. gpuproc/fetching.py is the other side.
namespace gpuproc::python {

using QueuePtr = std::shared_ptr<FetchQueue>;

void bind_fetches(nanobind::module_& module);

[[nodiscard]] bool is_fetched(nanobind::handle values);
[[nodiscard]] MemoryArray view_of_fetched(nanobind::handle values);

}  // namespace gpuproc::python
