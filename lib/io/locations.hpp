#pragma once

#include "io/input.hpp"
#include "io/samples/sample_file.hpp"

/// What an option's name for an array, such as "other.h5:/echo[0,:]", says about that array.
namespace gpuproc {

/// The array that the option --`role` names. Its `location` is then spelled in full.
[[nodiscard]] SourcePtr require_array(Input& input, const std::string& role, std::string& location,
                                      ReadOptions options = {});

/// False for an array of IN itself.
[[nodiscard]] bool names_a_file(const std::string& location);

/// The names of the dimensions that `location` leaves of the dataset that was opened last, in lower
/// case.
[[nodiscard]] std::vector<std::string> dimension_names(const Input& input,
                                                       const std::string& location);

/// Null unless IN is a file of samples.
[[nodiscard]] const SampleLayout* sample_layout(Input& input);

}  // namespace gpuproc
