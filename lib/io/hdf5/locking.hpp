#pragma once

#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// Files opened with these access properties are not locked. Versions of the library that lack the
/// call need HDF5_USE_FILE_LOCKING=FALSE on a file system without locks.
inline void without_locking([[maybe_unused]] hid_t access) {
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 12, 0))
  check(H5Pset_file_locking(access, false, true));
#endif
}

}  // namespace gpuproc::hdf5
