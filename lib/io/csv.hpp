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
  /// If set, the CSV ends with a column `utc`: this one as ISO 8601, where its units give an epoch.
  std::string utc_of;
};

/// Writes a header line and then the rows, each number as the shortest text that reads back as it.
/// A column that the output lacks, as one of an earlier release may, stays empty.
void write_csv(const Container& output, const Table& table, const std::filesystem::path& csv,
               ThreadPool& pool);

}  // namespace gpuproc
