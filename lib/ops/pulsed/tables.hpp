#pragma once

#include <span>

#include "core/sink.hpp"
#include "io/csv.hpp"

/// Tables of detections, held as rows of doubles that follow each other.
namespace gpuproc {

/// Adds the table to `output`, along an axis `detection` in its group.
void write_table(WrittenOutput& output, const Table& table, std::span<const double> rows);

/// Appends the rows that a part file holds. False if it has no such table.
bool read_table(const Container& part, const Table& table, std::vector<double>& rows);

}  // namespace gpuproc
