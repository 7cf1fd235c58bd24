#include <cmath>
#include <numbers>

#include "core/error.hpp"
#include "plot/pictures.hpp"
#include "plot/raster.hpp"

namespace gpuproc::plot {
namespace {

/// The ruler of a colour bar, or of a curve's height.
Ruler ruler_of(const Quantity& quantity, Interval ends) {
  return {quantity.label, quantity.decibels ? "dB" : quantity.units, ends};
}

struct Detection {
  Index period;
  Index gate;
  double noted;
  double snr;
  double across;
};

/// The strongest of those in `periods`, strongest first: more would only hide the picture.
std::vector<Detection> read_detections(const Subject& subject, Range periods, Index gates) {
  constexpr Index kMost = 2000;
  const std::optional<Detections>& names = subject.hints().detections;
  const DatasetInfo* listed = names ? subject.find(names->snr) : nullptr;
  if (listed == nullptr || element_count(listed->shape) == 0) return {};
  const SourcePtr snr = subject.open(names->snr, 1);
  std::vector<Detection> found;
  for_each_tile({1, snr->shape()[0]}, [&](Range /*row*/, Range part) {
    const auto column = [&](const std::string& name) {
      std::vector<double> values(part.size());
      read_flat(*subject.open_like(name, *snr), part, values.data());
      return values;
    };
    const std::array table{column(names->row), column(names->column), column(names->noted),
                           column(names->snr),
                           column(names->across.empty() ? names->snr : names->across)};
    const auto within = [](double value, Range range) {
      return value >= static_cast<double>(range.begin) && value < static_cast<double>(range.end);
    };
    for (Index i = 0; i < part.size(); ++i) {
      if (within(table[0][i], periods) && within(table[1][i], {0, gates}) && table[3][i] > 0) {
        found.push_back({static_cast<Index>(table[0][i]), static_cast<Index>(table[1][i]),
                         table[2][i], table[3][i], table[4][i]});
      }
    }
    std::sort(found.begin(), found.end(), [](auto& a, auto& b) { return a.snr > b.snr; });
    found.resize(std::min(length_of(found), kMost));
  });
  return found;
}

Raster shrink_as(const Subject& subject, const Quantity& quantity, const Layers& layers,
                 Extent most, Keep keep, const Ruler& rows, const Ruler& columns) {
  Raster raster = shrink(layers, most, keep, rows, columns, subject.pool());
  if (quantity.decibels) raster.to_decibels(subject.pool());
  return raster;
}

double middle_of(Index cell, Index count) {
  return (static_cast<double>(cell) + 0.5) / static_cast<double>(count);
}

void ring_strongest(Figure& figure, const Raster& raster) {
  const auto peak = std::find(raster.values.begin(), raster.values.end(), raster.quantile(1));
  if (peak == raster.values.end()) return;
  const Index cell = peak - raster.values.begin();
  figure.ring({middle_of(cell % raster.size.columns, raster.size.columns),
               middle_of(cell / raster.size.columns, raster.size.rows)});
  figure.ring_key(fmt::format("Strongest cell, {:.1f} dB", *peak));
}

/// Only the strongest few get words, and none where they would run into another's.
void mark_detections(Figure& figure, const Subject& subject,
                     const std::vector<Detection>& detections,
                     const std::function<Point(const Detection&)>& point_of) {
  for (const Detection& hit : detections) figure.ring(point_of(hit));
  std::vector<Point> labelled;
  for (const Detection& hit : detections) {
    const Point at = point_of(hit);
    const auto is_near = [&](Point p) {
      return std::abs(p.x - at.x) < 0.3 && std::abs(p.y - at.y) < 0.05;
    };
    if (!(at.y >= 0 && at.y <= 1) || labelled.size() >= 8 ||
        std::any_of(labelled.begin(), labelled.end(), is_near)) {
      continue;
    }
    const std::string noted =
        std::isnan(hit.noted)
            ? ""
            : fmt::format("{:.1f} {}, ", hit.noted, subject.hints().detections->noted_units);
    figure.note(at, fmt::format("{}SNR {:.1f} dB", noted, 10 * std::log10(hit.snr)), 28);
    labelled.push_back(at);
  }
  if (!detections.empty()) figure.ring_key("Detection");
}

/// One row as a curve. Where it has more values than pixels, the curve spans all of them.
/// `across` gives the place of each of the detections along it.
Figure draw_curve(const Subject& subject, const Quantity& quantity, const Layers& layers,
                  const Ruler& x, const std::string& remark,
                  const std::vector<Detection>& detections = {},
                  const std::function<double(const Detection&)>& across = {}) {
  constexpr Extent kFrame{600, Figure::kLargestFrame.columns};
  const Ruler row = Ruler::of_indices("", 1);
  // Several layers are folded as in a map.
  const bool is_folded = layers.layers.size() > 1;
  const Raster highs = shrink_as(subject, quantity, layers, kFrame,
                                 is_folded ? quantity.keep : Keep::largest, row, x);
  const Raster lows =
      is_folded ? highs : shrink_as(subject, quantity, layers, kFrame, Keep::smallest, row, x);
  const Interval span = opened_up({lows.quantile(0), highs.quantile(1)});
  const Ruler y = ruler_of(
      quantity, subject.options().limits.value_or(Interval{std::lerp(span.low, span.high, -0.05),
                                                           std::lerp(span.low, span.high, 1.12)}));
  Frame frame = subject.frame(quantity.title, remark, x, y);
  frame.pixels = kFrame;
  Figure figure(frame);
  figure.grid_lines();

  const Index count = highs.size.columns;
  const double half = middle_of(0, count);
  std::vector<Point> curve;
  for (Index i = 0; i < count; ++i) {
    const double at = middle_of(i, count);
    if (std::isnan(highs.values[i])) {
      figure.area({{at - half, 0}, {at + half, 0}, {at + half, 1}, {at - half, 1}}, kNoData);
    }
    for (const double value : {lows.values[i], highs.values[i]}) {
      curve.push_back({at, std::clamp(y.fraction_of_value(value), -100.0, 100.0)});
    }
  }
  const Colour colour = ColourMap::sequential()(0.27);
  figure.line(curve, colour, 1.6);
  if (count <= 64) {
    for (const Point point : curve) figure.line({point}, colour, 8);
  }
  if (highs.has_nan()) figure.key(kNoData, "No data (NaN)");
  mark_detections(figure, subject, detections, [&](const Detection& hit) {
    const double at = across(hit);
    const double cell =
        std::fmin(std::fmax(at * static_cast<double>(count), 0), static_cast<double>(count - 1));
    return Point{at, y.fraction_of_value(highs.values[static_cast<Index>(cell)])};
  });
  return figure;
}

Figure draw_map(const Subject& subject, const Quantity& quantity, const Layers& layers,
                const std::string& remark) {
  const bool image = quantity.form == Quantity::Form::image;
  const std::optional<Detections>& table = subject.hints().detections;
  const std::vector<Detection> detections =
      table && table->across.ends_with("/" + quantity.column_axis)
          ? read_detections(subject, layers.layers, layers.size.rows)
          : std::vector<Detection>();
  if (layers.size.columns == 1) {
    const Ruler rows = subject.ruler(quantity.row_axis, layers.size.rows);
    return draw_curve(subject, quantity, column_as_row(layers), rows, remark, detections,
                      [&rows](const Detection& hit) { return rows.fraction_of_cell(hit.gate); });
  }
  if (layers.size.rows == 1) {
    const Ruler x = subject.ruler(quantity.column_axis, layers.size.columns);
    return draw_curve(subject, quantity, layers, x, remark, detections,
                      [&x](const Detection& hit) { return x.fraction_of_value(hit.across); });
  }
  const Frame frame = image
                          ? subject.image_frame(quantity.title, remark, layers.size)
                          : subject.frame(quantity.title, remark,
                                          subject.ruler(quantity.column_axis, layers.size.columns),
                                          subject.ruler(quantity.row_axis, layers.size.rows));
  const Raster raster =
      shrink_as(subject, quantity, layers, cells_for(frame), quantity.keep, frame.y, frame.x);
  Figure figure(frame);
  paint(figure, subject, quantity, raster);
  if (quantity.ring_strongest && quantity.decibels) ring_strongest(figure, raster);
  mark_detections(figure, subject, detections, [&](const Detection& hit) {
    return Point{frame.x.fraction_of_value(hit.across), frame.y.fraction_of_cell(hit.gate)};
  });
  return figure;
}

Figure draw_range_time(const Subject& subject, const Quantity& quantity, const Layers& layers) {
  const auto [periods, gates] = layers.size;
  const Frame frame = subject.frame(quantity.title, fmt::format("{} periods", periods),
                                    subject.ruler(quantity.row_axis, periods),
                                    subject.ruler(quantity.column_axis, gates));
  const Extent most = cells_for(frame);
  Figure figure(frame);
  paint(figure, subject, quantity,
        shrink_as(subject, quantity, layers, {most.columns, most.rows}, quantity.keep, frame.x,
                  frame.y),
        true);
  const std::vector<Detection> detections = read_detections(subject, {0, periods}, gates);
  for (const Detection& hit : detections) {
    figure.ring({frame.x.fraction_of_cell(hit.period), frame.y.fraction_of_cell(hit.gate)});
  }
  if (!detections.empty()) figure.ring_key("Detection");
  return figure;
}

Figure draw_series(const Subject& subject, const Quantity& quantity, const Source& source,
                   const Layers& layers) {
  const Range periods = chosen_period(subject, source, layers.size.rows);
  const Index gates = layers.size.columns;
  if (periods.size() > 1 && gates > 1) return draw_range_time(subject, quantity, layers);
  const std::vector<Detection> detections = read_detections(subject, periods, gates);
  if (periods.size() > 1) {
    const Ruler time = subject.ruler(quantity.row_axis, periods.size());
    return draw_curve(subject, quantity, column_as_row(layers), time,
                      fmt::format("{} periods", periods.size()), detections,
                      [&time](const Detection& hit) { return time.fraction_of_cell(hit.period); });
  }
  const Layers one{.size = {1, gates}, .read = [&](Index, Range, Range columns, double* out) {
                     layers.read(0, periods, columns, out);
                   }};
  const bool is_empty = subject.hints().detections && detections.empty();
  const std::string remark =
      fmt::format("period {}{}", periods.begin, is_empty ? ", no detection" : "");
  const Ruler x = subject.ruler(quantity.column_axis, gates);
  return draw_curve(subject, quantity, one, x, remark, detections,
                    [&x](const Detection& hit) { return x.fraction_of_cell(hit.gate); });
}

}  // namespace

Quantity quantity_of(const Subject& subject, const std::string& name, std::size_t rank,
                     bool complex) {
  const Hints& hints = subject.hints();
  const auto hinted = std::ranges::find_if(hints.quantities, [&](const Quantity& hint) {
    return hint.dataset == name && (!hint.rank || hint.rank == rank);
  });
  Quantity quantity = hinted != hints.quantities.end()
                          ? *hinted
                          : Quantity{.title = hints.title.empty() ? name : hints.title,
                                     .label = name,
                                     .decibels = complex,
                                     .keep = Keep::farthest_from_zero};
  quantity.decibels = subject.options().decibels.value_or(quantity.decibels);
  if (complex) quantity.label = "|" + name + (quantity.decibels ? "|²" : "|");
  if (quantity.decibels) quantity.limits.reset();
  if (quantity.decibels && quantity.keep != Keep::mean) quantity.keep = Keep::largest;
  return quantity;
}

Index channels_in(const Subject& subject, const Source& source) {
  const DatasetInfo* axis = subject.find("channel");
  const Shape& shape = source.shape();
  return axis != nullptr && shape.size() == 4 && axis->shape == Shape{shape[1]} ? shape[1] : 1;
}

Range chosen_period(const Subject& subject, const Source& source, Index count) {
  const std::optional<Index> period = subject.options().period;
  if (!period) return {0, count};
  if (*period >= count) {
    throw UsageError("--period {}: the last in {} is {}", *period, source.name(), count - 1);
  }
  return {*period, *period + 1};
}

void paint(Figure& figure, const Subject& subject, const Quantity& quantity, const Raster& raster,
           bool turned) {
  constexpr double kWidestDecibels = 100;
  Interval ends{raster.quantile(0), raster.quantile(1)};
  const bool both_signs = !quantity.decibels && !quantity.limits &&
                          (quantity.is_signed || (ends.low < 0 && ends.high > 0));
  if (both_signs) ends = {std::min(ends.low, -ends.high), std::max(-ends.low, ends.high)};
  if (quantity.decibels) {
    if (quantity.saturates) ends.high = raster.quantile(0.998);
    ends.low = std::max(raster.quantile(quantity.darkest), ends.high - kWidestDecibels);
    if (ends.high - ends.low < 1) ends.low = ends.high - 10;
  }
  if (quantity.is_phase) ends = {-std::numbers::pi, std::numbers::pi};
  ends = subject.options().limits.value_or(quantity.limits.value_or(opened_up(ends)));
  const ColourMap& linear =
      both_signs && ends.low == -ends.high ? ColourMap::diverging() : ColourMap::sequential();
  const ColourMap& map = quantity.is_phase ? ColourMap::cyclic() : linear;
  const Ruler bar = ruler_of(quantity, ends);
  figure.cells(turned ? Extent{raster.size.columns, raster.size.rows} : raster.size, subject.pool(),
               [&](Index y, Index x) {
                 return map(bar.fraction_of_value(turned ? raster.at(x, y) : raster.at(y, x)));
               });
  figure.colour_bar({map}, bar);
  if (raster.has_nan()) figure.key(kNoData, "No data (NaN)");
}

Figure draw_row(const Subject& subject, const Quantity& quantity, const Layers& row, const Ruler& x,
                const std::string& remark) {
  return draw_curve(subject, quantity, row, x, remark);
}

Figure draw_dataset(const Subject& subject, const std::string& name) {
  const SourcePtr source = subject.open(name);
  const bool has_pairs = source->shape().size() == 4 && subject.find("pair") != nullptr &&
                         subject.find("channel") != nullptr;
  const Index channels = has_pairs ? source->shape()[1] : channels_in(subject, *source);
  const Quantity quantity =
      quantity_of(subject, name, source->shape().size() - (channels > 1 || has_pairs ? 1 : 0),
                  source->encoding().is_complex());
  Layers layers = layers_of(source, quantity.decibels);
  if (quantity.form == Quantity::Form::series)
    return draw_series(subject, quantity, *source, layers);

  const Index count = layers.layers.size() / channels;
  const Range chosen = chosen_period(subject, *source, count);
  layers.layers = {chosen.begin * channels, chosen.end * channels};
  std::string remark;
  if (count > 1) {
    remark = chosen.size() == 1 ? fmt::format("{} {}", quantity.layer, chosen.begin)
                                : fmt::format("peak over {} {}s", count, quantity.layer);
  }
  if (channels > 1)
    remark += fmt::format("{}the strongest of {} channels or pairs", remark.empty() ? "" : ", ",
                          channels);
  if (source->shape().size() >= 2) return draw_map(subject, quantity, layers, remark);
  return draw_row(subject, quantity, layers, Ruler::of_indices("Index", layers.size.columns), "");
}

}  // namespace gpuproc::plot
