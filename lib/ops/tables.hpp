#pragma once

#include <span>

#include "io/csv.hpp"
#include "ops/pass.hpp"

/// Tables of detections, held as rows of doubles that follow each other.
namespace gpuproc {

/// Adds the table to `output`, along an axis `detection` in its group.
void write_table(WrittenOutput& output, const Table& table, std::span<const double> rows);

/// Adds to the job's output the rows of all its parts, and returns their number; nothing if it has
/// no parts. The columns are those that the parts have, as they describe them, since an earlier
/// release may have written them. If none of the parts has the table, `otherwise` adds it and
/// returns its length. Without that, or if only some have it, this throws InputError.
[[nodiscard]] std::optional<Index> join_tables(PassContext& job, Table table,
                                               const std::function<Index()>& otherwise = {});

}  // namespace gpuproc
