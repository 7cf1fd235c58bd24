#pragma once

#include <optional>
#include <vector>

#include "io/hdf5/read/kept_file.hpp"
#include "io/hdf5/read/variable.hpp"
#include "io/read/file_set.hpp"

namespace gpuproc::hdf5 {

/// The arrays in a file. Use it under the library's lock.
class VariableList {
 public:
  /// Each file that a link leads to is added to `files`.
  VariableList(KeptFile& file, bool transpose, FileSet& files)
      : file_(file), transpose_(transpose), files_(files) {}

  /// Sorted by path. One that cannot be read is listed with its problem.
  [[nodiscard]] const std::vector<Variable>& all();

  /// Lists the file only if `path` is not the plain path of a dataset.
  [[nodiscard]] std::optional<Variable> find(const std::string& path);

 private:
  struct Place;
  struct Walk;
  void visit(const Place& place, hid_t group, const std::string& name, Walk& walk);
  void list_group(const Place& place, Walk& walk);
  [[nodiscard]] const Variable* listed(const std::string& path);

  KeptFile& file_;
  bool transpose_;
  FileSet& files_;
  std::optional<std::vector<Variable>> variables_;
};

}  // namespace gpuproc::hdf5
