#pragma once

#include "core/element_type.hpp"
#include "core/packing.hpp"
#include "device/device.hpp"
#include "plan/plan.hpp"

namespace gpuproc {

/// The part of the product that one kernel multiplies: a chunk's rows of A, over `inner`, by
/// `inner` x `columns` of B.
struct Panels {
  Index columns = 1;
  Index inner = 1;
  bool b_resident = false;
  Index b_per_step = 1;  ///< The elements of B that an input slot holds.
};

/// How (rows, inner) times (inner, columns) is cut to fit. Tiling::depth counts the elements of B
/// that the device has room for: with all of them B stays there, and with fewer it is read anew
/// for each chunk, in panels of a sixteenth of that room.
struct ProductSizes {
  Index rows = 1;
  Index inner = 1;
  Index columns = 1;
  ElementType type = ElementType::float32;

  [[nodiscard]] Index full_depth() const { return capped_product(inner, columns); }
  [[nodiscard]] Panels panels(Tiling tiling) const;
  [[nodiscard]] Footprint footprint(Tiling tiling, Backend backend) const;
  [[nodiscard]] Tiling preferred_tiling(Backend backend, Index budget) const;
};

/// The input of a step. The type is chosen at run time, so the last axis is an element's bytes.
struct PanelFields {
  PanelFields(ElementType type, Index elements_of_b, Index elements_of_a)
      : b(packing.add<std::byte>(elements_of_b, size_of(type))),
        a(packing.add<std::byte>(elements_of_a, size_of(type))) {}

  Packing packing;
  Field<std::byte, 2> b;
  Field<std::byte, 2> a;
};

/// What stays on the device through a run.
struct KeptFields {
  KeptFields(const ProductSizes& sizes, Tiling tiling, Backend backend);

  Packing packing;
  Field<std::byte> workspace;  ///< cuBLAS's.
  Field<std::byte, 2> b;       ///< Empty unless it is resident.
};

/// A size of at most `most` that cuts `total` into as few pieces, but of nearly one size, and
/// where it can in whole tiles of a GEMM kernel. A small last piece would leave a GPU half idle.
[[nodiscard]] Index balanced(Index total, Index most);

}  // namespace gpuproc
