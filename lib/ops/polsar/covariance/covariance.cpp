#include "ops/polsar/covariance/covariance.hpp"

#include <fmt/core.h>

#include "core/packing.hpp"
#include "kernels/covariance/kernel.hpp"
#include "ops/launch.hpp"

namespace gpuproc::polsar {
namespace {

std::string formula_of(MatrixKind kind, const std::string& channels) {
  constexpr const char* kCross = ", X = (HV + VH) / 2 or the one that exists";
  std::string k = fmt::format("({})", channels.empty() ? "first, second channel" : channels);
  if (kind == MatrixKind::c3) k = std::string("(HH, sqrt(2) X, VV)") + kCross;
  if (kind == MatrixKind::t3) k = std::string("(HH + VV, HH - VV, 2 X) / sqrt(2)") + kCross;
  if (kind == MatrixKind::c4) k = "(HH, HV, VH, VV)";
  if (kind == MatrixKind::diagonal3) k = std::string("(HH, sqrt(2) X, VV)") + kCross;
  if (is_diagonal(kind)) return "C[i][i] = mean of |k[i]|^2, k = " + k;
  return fmt::format("{}[i][j] = mean of k[i] * conj(k[j]), k = {}", to_string(kind)[0], k);
}

}  // namespace

std::unique_ptr<Computation> make_covariance(Scene scene, const Averaging& averaging,
                                             MatrixFormat format) {
  const std::vector<MatrixArray> arrays = matrix_arrays(averaging.kind, format);
  const bool full = format == MatrixFormat::full && !is_diagonal(averaging.kind);
  MatrixProducts outputs;
  std::vector<std::string> axes{"row", "column"};
  if (full) {
    outputs.axes = {index_axis("i", order_of(averaging.kind), "row of the matrix"),
                    index_axis("j", order_of(averaging.kind), "column of the matrix")};
    axes.insert(axes.end(), {"i", "j"});
  }
  const Attributes attributes{{"formula", formula_of(averaging.kind, scene.channel_names())},
                              {"units", kLinearPower}};
  for (const MatrixArray& array : arrays) {
    const bool is_power = !full && array.name[1] == array.name[2];
    if (is_power) outputs.powers.push_back(length_of(outputs.datasets));
    outputs.datasets.push_back({array.name, array.type, axes, attributes});
  }
  outputs.launch = [arrays, full](const Pixels& matrices, Index count,
                                  const std::vector<PixelField>& fields, std::byte* output,
                                  Stream& stream) {
    launch(stream,
           StoreKernel{matrices, count, fields.front().in(output), full, place(arrays, fields)});
  };
  return make_averaging(std::move(scene), averaging, std::move(outputs));
}

}  // namespace gpuproc::polsar
