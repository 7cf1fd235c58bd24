#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/shape.hpp"

/// What an operation says about the pictures of its output. The drawing code knows no dataset by
/// name; it follows these. Names have no leading slash.
namespace gpuproc::plot {

struct Interval {
  double low = 0;
  double high = 1;
};

/// What a cell of a picture keeps of the elements that fall in it. NaN is left out.
enum class Keep { largest, smallest, farthest_from_zero, mean };

/// How to draw one dataset.
struct Quantity {
  enum class Form {
    image,   ///< Row 0 on top, and square pixels.
    map,     ///< The rows' axis rises upwards.
    series,  ///< Each row is a moment: time runs along x, and a single row is drawn as a curve.
  };

  std::string dataset;
  std::optional<std::size_t> rank;  ///< If set, the hint is only for a dataset of this rank.
  std::string title;
  std::string label;  ///< The label of the colour bar.
  std::string units;  ///< The units of the quantity's linear values.
  bool decibels = false;
  std::optional<Interval> limits;  ///< Natural bounds of its linear values.
  Keep keep = Keep::largest;
  bool saturates = false;  ///< As in a SAR image, the few brightest cells may share one colour.
  double darkest = 0.02;   ///< The share of its cells that take the lowest colour, in dB.
  Form form = Form::image;
  bool ring_strongest = false;
  std::string row_axis = "row";
  std::string column_axis = "column";
  std::string layer = "layer";  ///< The word for one index of any further axes.
  /// If set, the colours centre on zero, even if all values have one sign.
  bool is_signed = false;
  bool is_phase = false;  ///< Radians that wrap around.
};

/// Three powers as red, green and blue.
struct Composite {
  /// The real part of a dataset, or of element (i, j) of each of its matrices, times a weight.
  struct Term {
    double weight;
    std::string dataset;
    Index i = 0;
    Index j = 0;
  };
  struct Primary {
    std::string meaning;
    std::vector<Term> terms;
  };

  std::string title;
  std::array<Primary, 3> primaries;
  Index matrix_order = 0;   ///< n if the one dataset is (rows, columns, n, n); 0 for planes.
  bool lift_green = false;  ///< Green is weak by nature, as a cross-polar power is.
};

/// A histogram of the pixels over Cloude and Pottier's zones.
struct EntropyAlphaPlane {
  std::string entropy;
  std::string alpha;
};

/// An image of whole numbers that stand for classes, with a key.
struct ClassMap {
  struct Class {
    std::string meaning;
    std::array<double, 3> colour;  ///< Red, green and blue, from 0 to 1.
  };

  std::string dataset;
  std::string title;
  std::vector<Class> classes;  ///< The class of each value, from 0 on.
  std::string others;  ///< The label of a colour bar for all higher values, if there are any.
  bool others_are_dates = false;  ///< They index the dates of a series.
};

/// An image of a series, drawn as its Quantity says: by default the last. The images are the layers
/// of the dataset `name`, or the bands of a GeoTIFF whose names start with it.
struct SeriesImage {
  enum class Layers { dates, pairs };

  std::string name;
  Layers layers = Layers::dates;
  bool averages = false;  ///< By default, the mean of them all.
};

/// Autocorrelations (time, range, lag) and their variances, with axes of those names. Channels
/// after the time are averaged.
struct LagProfiles {
  enum class View {
    range_time,  ///< A single period is drawn as its profile.
    profile,
    ion_line,
  };

  std::string acf;
  std::string variance;
  View view;
};

/// The rows of Hints::detections as seen from above, by the first direction cosine that is known;
/// without one, by range and by the noted column.
struct Points {
  std::string range;
  std::array<std::string, 2> directions;
};

/// One dataset, drawn as its Quantity says.
struct SingleDataset {
  std::string name;
};

struct Picture {
  std::string product;             ///< The picture's name for --product, if it has one.
  std::vector<std::string> needs;  ///< It suits an output that has these datasets.
  std::variant<SingleDataset, Composite, EntropyAlphaPlane, ClassMap, SeriesImage, LagProfiles,
               Points>
      content;
};

/// Columns of a table whose rows are ringed in a series.
struct Detections {
  std::string row;  ///< Indices into the dataset that is drawn.
  std::string column;
  std::string snr;  ///< Linear; the strongest get a note.
  std::string noted;
  std::string noted_units;
  /// If set, they are ringed in maps too: `row` is then the layer, `column` the map's row, and this
  /// column holds the coordinate across the map.
  std::string across;
};

struct AxisTitle {
  std::string axis;
  std::string title;
  std::string only_in_units;  ///< Empty for any.
};

struct Hints {
  std::vector<Picture> pictures;  ///< The first that suits the output is its natural picture.
  std::vector<Quantity> quantities;
  std::vector<AxisTitle> axes;  ///< Others are titled by their names.
  std::optional<Detections> detections;
  std::string title;  ///< The title for a dataset without a Quantity; by default its name.
};

}  // namespace gpuproc::plot
