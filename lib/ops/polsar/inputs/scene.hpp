#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/layout.hpp"
#include "core/source.hpp"
#include "io/map/georeference.hpp"
#include "io/read/validity_mask.hpp"
#include "ops/polsar/matrices/matrix_format.hpp"

namespace gpuproc::polsar {

inline constexpr std::array<const char*, 7> kUsualPairs{"HH, HV", "HH, VH", "VV, VH", "VV, HV",
                                                        "HH, VV", "RH, RV", "LH, LV"};

/// The image of one polarimetric channel.
struct Polarisation {
  std::string name;  ///< "HH", "RV" and so on.
  SourcePtr source;
  std::optional<Complex64> gain;
  std::string location;  ///< As an option would name it.
};

/// Matrices that were formed earlier.
struct StoredMatrices {
  MatrixKind kind = MatrixKind::c3;
  MatrixFormat format = MatrixFormat::full;
  std::vector<SourcePtr> arrays;  ///< In the order of matrix_arrays().
  std::string channels;           ///< Those they were formed from, if known: "HH, HV".
  double looks = 1;
  std::string filter;
  bool records_looks = false;
  /// They are a mission's terms, whose default matrix is that of their channels.
  bool is_product = false;
  bool swapped = false;  ///< Two channels are stored in the opposite order.
  /// If there are any, they multiply the channels; those of T3 are HH, X and VV.
  std::vector<Complex128> gains;
};

/// Fills a dense array with what multiplies the power of each pixel in `rows` and `columns`.
using PowerFactors = std::function<void(Range rows, Range columns, float* factors)>;

/// The coordinates of rows or of columns.
struct SceneAxis {
  SourcePtr values;  ///< Null if the scene has none.
  Attributes attributes;
};

/// A polarimetric image: either channels or matrices.
struct Scene {
  /// C2's two; or HH, then one cross channel or HV and VH, then VV.
  std::vector<Polarisation> channels;
  std::optional<StoredMatrices> matrices;
  SceneAxis rows;
  SceneAxis columns;
  /// Each is (rows, 2), a half-open range of columns a row. If there are any, samples outside
  /// their union are invalid.
  std::vector<SourcePtr> valid_ranges;
  /// Like the ranges, this one only keeps pixels out of averages.
  std::optional<ValidityMask> mask_for_averages;
  /// Its invalid pixels hold no values at all, and always read as NaN.
  std::optional<ValidityMask> mask;
  bool is_bistatic = false;  ///< HV and VH are both there, and differ by nature.
  std::optional<Georeference> georeference;
  PowerFactors calibration;
  std::string sub_band;  ///< Of a GCOV product: "LA".

  /// The channels, or the arrays of the matrices.
  [[nodiscard]] std::vector<SourcePtr> arrays() const;
  /// Throws InputError unless all arrays are images of one shape.
  [[nodiscard]] Extent shape() const;
  /// "HH, HV, VV"
  [[nodiscard]] std::string channel_names() const;
};

/// The axis `name` for the means of each `looks` of the scene's rows or columns in `crop`.
[[nodiscard]] Axis looked_axis(const std::string& name, const SceneAxis& axis, Range crop,
                               Index looks);

/// Puts the channels of a stored pair in the order that products assume: the co-polar one first.
[[nodiscard]] Scene in_usual_order(Scene scene);

}  // namespace gpuproc::polsar
