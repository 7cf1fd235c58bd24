#pragma once

#include "io/container.hpp"

namespace gpuproc {

/// `file` with its arrays shown as images, by the names of their dimensions, which all the images
/// of a job then have in one order.
///
/// Further axes of length 1 are dropped, and each band of (band, y, x) becomes an image, NAME_VV or
/// NAME_1. A slice such as "/vv[0]" counts along the axes as they are stored, and is a dataset like
/// any other, so it keeps its place on the map.
[[nodiscard]] ContainerPtr as_images(ContainerPtr file, ContextPtr context);

}  // namespace gpuproc
