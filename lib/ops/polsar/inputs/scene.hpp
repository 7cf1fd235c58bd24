#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/layout.hpp"
#include "core/source.hpp"
#include "io/container.hpp"
#include "io/map/georeference.hpp"
#include "io/read/validity_mask.hpp"
#include "ops/polsar/inputs/input_scale.hpp"
#include "ops/polsar/matrices/matrix_format.hpp"

namespace gpuproc::polsar {

/// The last stands for a co- and a cross-polar channel whose names are not known.
inline constexpr std::array kUsualPairs{"HH, HV", "HH, VH", "VV, VH", "VV, HV",
                                        "HH, VV", "RH, RV", "LH, LV", "co, cross"};

/// The image of one polarimetric channel.
struct Polarisation {
  std::string name;  ///< "HH", "RV" and so on.
  SourcePtr source;
  std::optional<Complex64> gain;
  std::string location;  ///< The dataset, as an option would name it.
  std::optional<InputScale> declared_scale;
};

/// Matrices that were formed earlier.
struct StoredMatrices {
  MatrixKind kind = MatrixKind::c3;
  MatrixFormat format = MatrixFormat::full;
  std::vector<SourcePtr> arrays;  ///< In the order of matrix_arrays().
  std::string channels;  ///< The channels that the matrices were formed from, if known: "HH, HV".
  double looks = 1;
  std::string filter;
  bool records_looks = false;
  /// They are a mission's terms, whose default matrix is that of their channels.
  bool is_product = false;
  bool swapped = false;  ///< Two channels are stored in the opposite order.
  /// If there are any, they multiply the channels; those of T3 are HH, X and VV.
  std::vector<Complex128> gains;
  /// SNAP lists a pair of channels, but does not say which of them is C11.
  std::string listed_channels;
  /// If they are the powers of complex channels, and so single looks, one of those channels.
  SourcePtr complex_channel;
  /// If set, it opens an image of each pixel's own looks, of which `looks` is the median.
  std::function<SourcePtr()> open_pixel_looks;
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
  /// Pixels that this mask marks as invalid hold no values at all, and always read as NaN.
  std::optional<ValidityMask> mask;
  bool is_bistatic = false;  ///< HV and VH are both there, and differ by nature.
  std::optional<Georeference> georeference;
  PowerFactors calibration;
  std::string sub_band;  ///< The band and frequency of a GCOV product, such as "LA".
  /// What the input says that its real images hold, for those of which it says anything.
  std::map<SourcePtr, InputScale> declared_scales;
  ContextPtr context;  ///< The threads and the cache with which samples of the scene are read.

  /// The channels, or the arrays of the matrices.
  [[nodiscard]] std::vector<SourcePtr> arrays() const;
  /// Throws InputError unless all arrays are images of one shape.
  [[nodiscard]] Extent shape() const;
  /// "HH, HV, VV"
  [[nodiscard]] std::string channel_names() const;
};

/// All the values that one of a scene's arrays has for these pixels.
[[nodiscard]] Box box_of_pixels(const Source& array, Range rows, Range columns);

/// The axis `name` for the means of each `looks` of the scene's rows or columns in `crop`.
[[nodiscard]] Axis looked_axis(const std::string& name, const SceneAxis& axis, Range crop,
                               Index looks);

/// Whether the second of these two channels, as in "VV, VH", is cross-polar and the first is not.
[[nodiscard]] bool is_co_and_cross(const std::string& channels);

/// Puts the channels of a stored pair in the order that products assume: the co-polar one first.
[[nodiscard]] Scene in_usual_order(Scene scene);

}  // namespace gpuproc::polsar
