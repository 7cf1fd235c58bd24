#pragma once

#include "io/hdf5/library.hpp"

namespace gpuproc::hdf5 {

/// Reads an attribute that is one text. Throws InputError if it is damaged.
///
/// Text of variable length, which is what h5py shows as `str`, lies in the file's *global heap*.
/// That has no checksum in any version of the format, and the library trusts the sizes in it: one
/// wrong byte makes it spin for ever, or write past a buffer. So the heap is read here instead.
[[nodiscard]] std::string read_text(const H5::Attribute& attribute);

}  // namespace gpuproc::hdf5
