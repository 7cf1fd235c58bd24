#pragma once

#include <string>
#include <vector>

#include "kernels/compiled/device/plan.hpp"

/// NVRTC gets its DFTs as finished PTX. Unrolling butterfly.hpp itself would double its time.
namespace gpuproc::compiled {

/// An `asm` statement, with an instruction on each line. Its operands are the outputs and then the
/// inputs, where a number n stands for the float v<n> of the C++ around it.
struct Statement {
  std::string text;
  std::vector<int> outputs;
  std::vector<int> inputs;
};

/// The instructions of butterfly.hpp's DFT. The floats from 0 on are the components of its values,
/// and then those of their factors.
struct DftAssembly {
  Statement early;  ///< It may be empty.
  Statement late;
  /// The indices of the floats that hold the components of the resulting bins.
  std::vector<int> bins;
};

/// The early statement gets so many eighths of the instructions.
[[nodiscard]] DftAssembly dft_assembly(Dft dft, int early_eighths);

/// The C++ that defines device/dft.hpp's dft(), for each DFT that the plan's kernels call.
[[nodiscard]] std::string dft_definitions(const Plan& plan);

}  // namespace gpuproc::compiled
