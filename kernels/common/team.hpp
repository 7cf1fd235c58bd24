#pragma once

#include <array>
#include <concepts>

#include "kernels/common/geometry.hpp"

/// Kernels that are written once for both devices. Such a kernel is a matrix of independent cells,
/// each of which is taken by a *team*: one vectorised thread of the CPU (team_cpu.hpp), or a warp
/// or a block of a GPU (team.cuh). Every member of a team runs `kernel(row, column, team)`, and
/// makes the same calls:
///
///     team.each(range, visit)                    visit(i) for each i, shared among the members
///     team.each_in_fours(count, visit)           visit(i / 4, i % 4) for each i below `count`
///     team.each_by_warp(range, visit)            visit(i, warp), where a warp is a team of its own
///     team.reduce(range, none, combine, value)   all value(i) combined; for whole numbers
///     team.sums<K>(range, values)                the K sums of values(i), in double precision
///     team.scan(range, none, combine, value, store)   store(i, all values up to and with i)
///     team.sync()                                makes what each member wrote visible to all
///     team.leads()                               true for one member
///     team.add(total, value)                     adds to a total that only this team changes
///     team.set_bits(word, bits)                  sets bits in a word that other teams change too
///     team.shared_memory()                       a GPU block's `kernel.shared_bytes` on the chip
///
/// Over equal ranges, an index always goes to the same member.
namespace gpuproc {

template <class Kernel>
concept TeamKernel = requires(const Kernel& kernel) {
  { kernel.cells() } -> std::same_as<Extent>;
  // Roughly how many values one cell works through, in each of its cell_steps() if it has those.
  { kernel.cell_work() } -> std::same_as<Index>;
};

/// A GPU gives a cell with more work a whole block.
constexpr Index kMostWorkForWarp = 1024;

template <int Count>
using Doubles = std::array<double, Count>;

/// Each kernel is instantiated in the cpu.cpp and the cuda.cu of its folder.
template <TeamKernel Kernel>
void run_on_cpu(const Kernel& kernel, ThreadPool& pool);
template <TeamKernel Kernel>
void run_on_cuda(const Kernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
