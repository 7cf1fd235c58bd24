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
    bool is_optional = false;  ///< Only some jobs have it.

    /// A complex column has a value for each of the table's channels.
    [[nodiscard]] bool is_complex() const { return type == ElementType::complex64; }
  };

  std::string group;
  std::vector<Column> columns;
  /// If set, the CSV ends with a column `utc`: this one as ISO 8601, where its units give an epoch.
  std::string utc_of;
  /// The numbers of the channels, if the table has a complex column.
  std::vector<double> channels;

  /// The numbers that a column has in one row.
  [[nodiscard]] Index width_of(const Column& column) const {
    return column.is_complex() ? 2 * length_of(channels) : 1;
  }
  /// Drops the optional columns that `output` lacks, and takes its channels.
  void match(const Container& output);
};

/// Reads some `rows` of a stored column, with the parts of a complex value one after the other.
[[nodiscard]] std::vector<double> read_column(const Source& column, Range rows);

/// Writes a header line and then the rows, each number as the shortest text that reads back as it.
/// A column that the output lacks, as one of an earlier release may, stays empty, unless it is
/// optional. A complex one gives NAME_CHANNEL_real and NAME_CHANNEL_imag.
void write_csv(const Container& output, Table table, const std::filesystem::path& csv,
               ThreadPool& pool);

}  // namespace gpuproc
