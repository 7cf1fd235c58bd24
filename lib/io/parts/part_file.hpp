#pragma once

#include "io/parts/parts.hpp"
#include "io/publish/output.hpp"

/// A part file is an ordinary output that holds some boxes of the whole one's datasets, each with
/// its stretch of the axes. Part 0 also describes the whole, so that merging needs nothing else.
namespace gpuproc {

/// The root attribute that holds K.
constexpr const char* kPartIndex = "part_index";
/// The root attribute that holds checksum_of() the others.
constexpr const char* kPartChecksum = "part_checksum";

/// A checksum of the texts among a part's root attributes that `merge` relies on. HDF5 keeps no
/// checksum for text.
[[nodiscard]] std::string checksum_of(const Attributes& root);

/// A box of one dataset, which a part stores as a dataset of the same rank. HDF5 copies between
/// selections of one shape in bulk, and between others element by element.
struct Piece {
  Index dataset = 0;
  std::string name;
  Box box;
  /// The box's elements, counted row-major in the whole dataset, or in each of its layers.
  Range flat;
};

[[nodiscard]] std::vector<Piece> pieces_of(const Layout& whole, const PartSet& set, Index part);
[[nodiscard]] Index bytes_in_part(const Layout& whole, const PartSet& set, Index part);

/// A sink for the part's rows, which takes blocks of `whole`.
[[nodiscard]] std::unique_ptr<Sink> create_part(const StagedPath& staged, const Layout& whole,
                                                const PartSet& set, Index part,
                                                WriteOptions options, ThreadPool& pool);

/// The layout that the parts were cut from. Throws InputError, also for a part that lacks a piece.
[[nodiscard]] Layout read_whole_layout(const PartSet& set, ThreadPool& pool);

/// Writes `whole` as virtual datasets over the parts, by relative names. Where a part is missing,
/// they read as NaN, or as -1 if they hold integers.
void write_virtual(const StagedPath& staged, Layout whole, const PartSet& set);

}  // namespace gpuproc
