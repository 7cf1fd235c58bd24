#pragma once

#include "ops/operation.hpp"

namespace gpuproc {

/// The operations that process inputs, sorted by name.
[[nodiscard]] const std::vector<Operation>& catalogue();
/// The operations that make an input with a known truth, from their options alone.
[[nodiscard]] const std::vector<Operation>& simulators();
/// The operation behind `selftest --index-map`.
[[nodiscard]] const Operation& index_map();

/// Looks among all of the operations above; null if there is none of that name.
[[nodiscard]] const Operation* find_operation(const std::string& name);
/// The operation that wrote an output with these root attributes; null if they name none.
[[nodiscard]] const Operation* maker_of(const Attributes& root);

/// Throws UsageError, about --csv, if `operation` is null or has no table.
const Table& table_of(const Operation* operation);

}  // namespace gpuproc
