#pragma once

#include <optional>
#include <string>

#include "io/container.hpp"
#include "io/hdf5/library.hpp"

/// Arrays as the programs that wrote them show them. Call these under the library's lock.
namespace gpuproc::hdf5 {

struct OctaveRange {
  double base;
  double limit;
  double increment;
};

struct Variable {
  DatasetInfo entry;
  std::string stored_path;  ///< Octave keeps /name in /name/value.
  bool column_major = false;
  std::optional<OctaveRange> range;
};

/// Octave's name for the type of the variable that `group` is; empty if it is a plain group.
[[nodiscard]] std::string octave_type_of(hid_t group);

/// Fills in all but the paths. `octave_type` is that of the group that holds the dataset.
[[nodiscard]] Variable describe_dataset(hid_t dataset, const std::string& octave_type,
                                        bool transpose);

}  // namespace gpuproc::hdf5
