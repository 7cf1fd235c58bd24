#pragma once

#include <span>

#include "io/csv.hpp"
#include "ops/pass.hpp"

/// Tables of detections, held as rows of doubles that follow each other.
namespace gpuproc {

/// Adds the table to `output`, along an axis `detection` in its group.
void write_table(WrittenOutput& output, const Table& table, std::span<const double> rows);

/// Adds to the job's output the rows of all its parts, and returns them; nothing if it has no
/// parts. If none of the parts has the table, `otherwise` adds and returns it. Without that, or if
/// only some have it, this throws InputError.
[[nodiscard]] std::optional<std::vector<double>> join_tables(
    PassContext& job, const Table& table,
    const std::function<std::vector<double>()>& otherwise = {});

}  // namespace gpuproc
