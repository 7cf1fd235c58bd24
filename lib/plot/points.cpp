#include <cmath>

#include "plot/pictures.hpp"

namespace gpuproc::plot {
namespace {

struct Reflector {
  double range;
  double cosine;  ///< NaN if it is not known.
  double noted;
  double snr;
};

/// The strongest in the period that was asked for, or in all; the weakest of them comes first.
std::vector<Reflector> read_reflectors(const Subject& subject, const Points& columns) {
  constexpr Index kMost = 20'000;
  const Detections& names = subject.hints().detections.value();
  const DatasetInfo* listed = subject.find(columns.range);
  if (listed == nullptr) throw subject.error("has no table of detections");
  std::vector<Reflector> found;
  if (element_count(listed->shape) == 0) return found;
  const SourcePtr ranges = subject.open(columns.range, 1);
  for_each_tile({1, ranges->shape()[0]}, [&](Range /*row*/, Range part) {
    const auto column = [&](const std::string& name) {
      std::vector<double> values(part.size(), NAN);
      if (subject.find(name) != nullptr)
        read_flat(*subject.open_like(name, *ranges), part, values.data());
      return values;
    };
    const std::array table{column(names.row),
                           column(columns.range),
                           column(columns.directions[0]),
                           column(columns.directions[1]),
                           column(names.noted),
                           column(names.snr)};
    for (Index i = 0; i < part.size(); ++i) {
      const std::optional<Index> period = subject.options().period;
      if ((period && table[0][i] != static_cast<double>(*period)) ||
          !std::isfinite(table[1][i] + table[5][i]))
        continue;
      found.push_back({table[1][i], std::isnan(table[2][i]) ? table[3][i] : table[2][i],
                       table[4][i], table[5][i]});
    }
    std::ranges::stable_sort(found, std::greater(), &Reflector::snr);
    found.resize(std::min(length_of(found), kMost));
  });
  std::ranges::reverse(found);
  return found;
}

}  // namespace

Figure draw_points(const Subject& subject, const Points& columns) {
  const std::vector<Reflector> reflectors = read_reflectors(subject, columns);
  const bool from_above =
      std::ranges::any_of(reflectors, [](const Reflector& one) { return !std::isnan(one.cosine); });
  double farthest = 0;
  double fastest = 0;
  for (const Reflector& one : reflectors) {
    farthest = std::max(farthest, 1.1 * one.range);
    fastest = std::fmax(fastest, 1.1 * std::abs(one.noted));
  }
  const std::string units =
      text_in(subject.file().attributes("/" + columns.range), "units").value_or("");
  const Ruler speed("Velocity, receding", subject.hints().detections.value().noted_units,
                    opened_up({-fastest, fastest}));
  const Ruler x = from_above ? Ruler("Across", units, opened_up({-farthest, farthest})) : speed;
  const Ruler y(from_above ? "Ahead" : "Range", units, opened_up({0, farthest}));
  const std::optional<Index> period = subject.options().period;
  Frame frame = subject.frame("Detections",
                              fmt::format("{} points{}", reflectors.size(),
                                          period ? fmt::format(" in period {}", *period) : ""),
                              x, y);
  if (from_above) frame.pixels = {Figure::kLargestFrame.columns / 2, Figure::kLargestFrame.columns};
  Figure figure(frame);
  figure.grid_lines();
  for (const Reflector& one : reflectors) {
    const double noted = std::isnan(one.noted) ? 0 : one.noted;
    const Point at{
        x.fraction_of_value(from_above ? one.range * one.cosine : noted),
        y.fraction_of_value(
            one.range * (from_above ? std::sqrt(std::max(0.0, 1 - one.cosine * one.cosine)) : 1))};
    const double size = std::clamp(2 + 3 * std::log10(one.snr), 5.0, 18.0);
    figure.line({at}, kInk, size + 2);
    figure.line({at}, ColourMap::diverging()(speed.fraction_of_value(one.noted)), size);
  }
  figure.colour_bar({ColourMap::diverging()}, speed);
  figure.caption("A larger point has a higher SNR");
  return figure;
}

}  // namespace gpuproc::plot
