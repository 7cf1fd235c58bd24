#pragma once

#include "api/gpuproc.hpp"
#include "io/place.hpp"

/// Conversions between the caller's arrays and the memory format.
namespace gpuproc::api {

/// Arrays are read where they are. Throws InputError for a view that is no array.
[[nodiscard]] Place place_of(const Input& input);

/// Moves the datasets and attributes of an output in memory into `result`.
void take_datasets(ArraySet& output, Result& result);

}  // namespace gpuproc::api
