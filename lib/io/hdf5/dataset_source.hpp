#pragma once

#include "core/source.hpp"
#include "core/thread_pool.hpp"
#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// Reads `dataset` by the fastest way that its storage allows. `info` has its shape and encoding.
[[nodiscard]] SourcePtr make_source(const H5::DataSet& dataset, ArrayInfo info, ThreadPool& pool);

}  // namespace gpuproc::hdf5
