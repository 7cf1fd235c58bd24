#pragma once

#include "io/container.hpp"

namespace gpuproc {

/// A table in an output: a group that holds a vector for each column.
struct Table {
  struct Column {
    std::string name;
    ElementType type = ElementType::float32;
    std::string long_name;
    std::string units;
  };

  std::string group;
  std::vector<Column> columns;
};

/// Writes a header line and then the rows, each number as the shortest text that reads back as it.
void write_csv(const Container& output, const Table& table, const std::filesystem::path& csv);

}  // namespace gpuproc
