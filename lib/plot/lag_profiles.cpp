#include <algorithm>
#include <cmath>
#include <numbers>

#include "plot/pictures.hpp"

namespace gpuproc::plot {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr const char* kPower = "Power (ACF at the shortest lag)";

struct Estimate {
  Complex128 value{kNaN, kNaN};
  double variance = kNaN;
};

/// The datasets, without lag 0 if there are others: most codes cannot resolve it in range. Nor
/// do they begin with lags that the code lacks.
class Profiles {
 public:
  Profiles(const Subject& subject, const LagProfiles& names)
      : acf_(subject.open(names.acf, channels_in(subject, *subject.open(names.acf)) > 1 ? 4 : 3)),
        channels_(channels_in(subject, *acf_)),
        variance_(subject.open_like(names.variance, *acf_)) {
    const SourcePtr axis = subject.open("lag", 1);
    if (axis->shape()[0] != acf_->shape().back())
      throw subject.error("has a /lag of another length");
    lags = read_all<double>(*axis);
    if (lags.size() > 1 && lags.front() == 0) lags.erase(lags.begin());
    lag_units = text_in(subject.file().attributes("/lag"), "units").value_or("");
    periods = chosen_period(subject, *acf_, acf_->shape()[0]);
    gates = acf_->shape().end()[-2];
    const std::vector<double> all = lags;
    while (!lags.empty() && !find_turn()) lags.erase(lags.begin());
    if (lags.empty()) lags = all;
  }

  /// The first lag's value along the phase that all gates share. Its magnitude would be lifted by
  /// noise, and its real part lowered by a Doppler shift.
  [[nodiscard]] double power_of(const Estimate& first) const {
    return first.value.re * std::cos(turn) + first.value.im * std::sin(turn);
  }

  /// Writes each power and its standard error, as the two components of Layers.
  void put_powers(Range some_periods, Range some_gates, double* out) const {
    for (const Estimate& first : mean(some_periods, some_gates, 1)) {
      *out++ = power_of(first);
      *out++ = std::sqrt(first.variance / 2);
    }
  }

  /// The first `count` lags of some gates, with the periods weighted by their variances.
  [[nodiscard]] std::vector<Estimate> mean(Range some_periods, Range some_gates,
                                           Index count) const {
    const Index size = some_gates.size() * count;
    std::vector<Complex128> sums(size);
    std::vector<double> weights(size);
    std::vector<Complex128> values(size);
    std::vector<double> variances(size);
    for (Index layer = some_periods.begin * channels_; layer < some_periods.end * channels_;
         ++layer) {
      Box box{{layer / channels_, some_gates.begin, acf_->shape().back() - length_of(lags)},
              {1, some_gates.size(), count}};
      if (channels_ > 1) {
        box.start.insert(box.start.begin() + 1, layer % channels_);
        box.count.insert(box.count.begin() + 1, 1);
      }
      read_box(*acf_, box, values.data());
      read_box(*variance_, box, variances.data());
      for (Index i = 0; i < size; ++i) {
        if (!(variances[i] > 0) || !std::isfinite(variances[i] * power(values[i]))) continue;
        sums[i] = sums[i] + values[i] * (1 / variances[i]);
        weights[i] += 1 / variances[i];
      }
    }
    std::vector<Estimate> means(size);
    for (Index i = 0; i < size; ++i) {
      if (weights[i] > 0) means[i] = {sums[i] * (1 / weights[i]), 1 / weights[i]};
    }
    return means;
  }

  [[nodiscard]] std::string remark() const {
    return periods.size() == 1 ? fmt::format("period {}", periods.begin)
                               : fmt::format("mean of {} periods", periods.size());
  }

  std::vector<double> lags;
  std::string lag_units;
  Range periods;
  Index gates;
  double turn = 0;  ///< The phase of the first lag, in radians; zero unless it is well measured.

 private:
  /// False if no gate has the first lag.
  bool find_turn() {
    Complex128 sum{};
    double weight = 0;
    for_each_tile({1, gates}, [&](Range /*row*/, Range some) {
      for (const Estimate& first : mean(periods, some, 1)) {
        if (std::isnan(first.variance)) continue;
        sum = sum + first.value * (1 / first.variance);
        weight += 1 / first.variance;
      }
    });
    if (power(sum) > 25 * weight) turn = std::atan2(sum.im, sum.re);
    return weight > 0;
  }

  SourcePtr acf_;
  Index channels_;
  SourcePtr variance_;
};

Raster component_of(const Raster& both, Index component) {
  Raster one{both.size};
  for (Index i = component; i < length_of(both.values); i += 2)
    one.values.push_back(both.values[i]);
  return one;
}

/// The values, less those whose errors would fill the colour bar and look like data.
void paint_known(Figure& figure, const Subject& subject, const Raster& both, const char* label,
                 bool turned) {
  Raster values = component_of(both, 0);
  const Raster errors = component_of(both, 1);
  const double largest_error = 5 * errors.quantile(0.9);
  for (std::size_t i = 0; i < values.values.size(); ++i) {
    if (errors.values[i] > largest_error) values.values[i] = kNaN;
  }
  Quantity quantity{.label = label, .decibels = subject.options().decibels.value_or(false)};
  if (quantity.decibels) {
    values.to_decibels(subject.pool());
  } else {
    quantity.limits = opened_up({0, std::max(values.quantile(0.998), 0.0)});
  }
  paint(figure, subject, quantity, values, turned);
}

/// The values of one gate, whose `row` has their errors as a second component.
Figure draw_one_gate(const Subject& subject, const Frame& frame, const std::string& remark,
                     const char* label, const Layers& row) {
  const auto read = [&row](Index layer, Range rows, Range columns, double* out) {
    std::vector<double> both(2 * columns.size());
    row.read(layer, rows, columns, both.data());
    for (Index i = 0; i < columns.size(); ++i) out[i] = both[2 * i];
  };
  const Quantity quantity{
      .title = frame.title, .label = label, .decibels = subject.options().decibels.value_or(false)};
  return draw_row(subject, quantity, {.size = row.size, .read = read}, frame.x, remark);
}

Figure draw_range_time(const Subject& subject, const Profiles& profiles) {
  const Index periods = profiles.periods.size();
  const Frame frame =
      subject.frame("Scattered power", fmt::format("{} periods", periods),
                    subject.ruler("time", periods), subject.ruler("range", profiles.gates));
  const Layers layers{.size = {periods, profiles.gates},
                      .components = 2,
                      .read = [&](Index /*layer*/, Range rows, Range gates, double* out) {
                        for (Index row = rows.begin; row < rows.end; ++row) {
                          const Index period = profiles.periods.begin + row;
                          profiles.put_powers({period, period + 1}, gates,
                                              out + 2 * (row - rows.begin) * gates.size());
                        }
                      }};
  if (profiles.gates == 1) {
    return draw_one_gate(subject, frame, fmt::format("{} periods", periods), kPower,
                         column_as_row(layers));
  }
  const Extent most = cells_for(frame);
  Figure figure(frame);
  paint_known(
      figure, subject,
      shrink(layers, {most.columns, most.rows}, Keep::mean, frame.x, frame.y, subject.pool()),
      kPower, true);
  return figure;
}

/// The transform of a tapered ACF. The lags before the first take its power, as an ACF is flat
/// at zero; any others that are missing count as zero. The mean over frequency is the power.
void put_spectrum(const Estimate* acf, const Profiles& profiles, double step, double frequency,
                  double* out) {
  const std::vector<double>& lags = profiles.lags;
  const auto turn = [frequency](double lag) { return 2 * std::numbers::pi * frequency * lag; };
  double before = 0;
  for (Index k = 1; k <= std::min<Index>(std::llround(lags[0] / step - 0.499), length_of(lags));
       ++k) {
    const double lag = lags[0] - static_cast<double>(k) * step;
    before += lag < step / 2 ? 1 : 2 * std::cos(turn(lag) - profiles.turn * lag / lags[0]);
  }
  double sum = profiles.power_of(acf[0]) * before;
  double variance = acf[0].variance * before * before / 2;
  for (std::size_t i = 0; i < lags.size(); ++i) {
    if (std::isnan(acf[i].variance)) continue;
    const double weight = 1 + std::cos(std::numbers::pi * lags[i] / (lags.back() + step));
    sum += weight *
           (acf[i].value.re * std::cos(turn(lags[i])) + acf[i].value.im * std::sin(turn(lags[i])));
    variance += weight * weight * acf[i].variance / 2;
  }
  out[0] = sum;
  out[1] = std::sqrt(variance);
}

Figure draw_ion_line(const Subject& subject, const Profiles& profiles) {
  constexpr Index kFrequencies = 255;
  const std::vector<double>& lags = profiles.lags;
  const Index count = length_of(lags);
  if (count < 2 || !(lags[1] > lags[0])) throw subject.error("has too few lags for a spectrum");
  double step = lags[1] - lags[0];
  for (Index i = 2; i < count; ++i) {
    if (lags[i] > lags[i - 1]) step = std::min(step, lags[i] - lags[i - 1]);
  }
  std::vector<double> frequencies(kFrequencies);
  for (Index i = 0; i < kFrequencies; ++i) {
    frequencies[i] = (static_cast<double>(i) + 0.5 - kFrequencies / 2.0) / kFrequencies / step;
  }
  const Frame frame =
      subject.frame("Ion-line spectrum", profiles.remark(),
                    Ruler::of_coordinates("Doppler frequency",
                                          profiles.lag_units == "s" ? "Hz" : "cycles per sample",
                                          frequencies, true),
                    subject.ruler("range", profiles.gates));
  const auto read = [&](Index /*layer*/, Range gates, Range columns, double* out) {
    const Index at_once = divide_up(64 * kKiB, count);
    for (Index i = 0; i < divide_up(gates.size(), at_once); ++i) {
      const std::vector<Estimate> acf =
          profiles.mean(profiles.periods, piece(gates, at_once, i), count);
      for (Index first = 0; first < length_of(acf); first += count) {
        for (Index k = columns.begin; k < columns.end; ++k, out += 2) {
          put_spectrum(&acf[first], profiles, step, frequencies[k], out);
        }
      }
    }
  };
  const Layers layers{.size = {profiles.gates, kFrequencies}, .components = 2, .read = read};
  if (profiles.gates == 1) {
    return draw_one_gate(subject, frame, profiles.remark(), "Power density", layers);
  }
  Figure figure(frame);
  paint_known(figure, subject,
              shrink(layers, cells_for(frame), Keep::mean, frame.y, frame.x, subject.pool()),
              "Power density", false);
  return figure;
}

Figure draw_profile(const Subject& subject, const Profiles& profiles) {
  const Ruler range = subject.ruler("range", profiles.gates);
  const Layers layers{.size = {1, profiles.gates},
                      .components = 2,
                      .read = [&](Index /*layer*/, Range /*row*/, Range gates, double* out) {
                        profiles.put_powers(profiles.periods, gates, out);
                      }};
  const Raster both = shrink(layers, {1, Figure::kLargestFrame.rows / 2}, Keep::mean,
                             Ruler::of_indices("", 1), range, subject.pool());
  const Index count = both.size.columns;
  const bool decibels = subject.options().decibels.value_or(false);
  // Row 0 is the value less its error, row 1 the value, and row 2 the value plus its error.
  Raster curves{{3, count}};
  for (const double side : {-1, 0, 1}) {
    for (Index i = 0; i < count; ++i)
      curves.values.push_back(both.at(0, i) + side * both.at(0, i, 1));
  }
  if (decibels) curves.to_decibels(subject.pool());
  Raster scaled = curves;  // A gate with a huge error must not set the scale.
  const double largest_error = 3 * component_of(both, 1).quantile(0.9);
  for (Index i = 0; i < 3 * count; ++i) {
    if (both.at(0, i % count, 1) > largest_error) scaled.values[i] = kNaN;
  }
  const Interval span = opened_up(
      {decibels ? scaled.quantile(0) : std::min(scaled.quantile(0), 0.0), scaled.quantile(1)});
  const Ruler power(
      kPower, decibels ? "dB" : "",
      subject.options().limits.value_or(
          Interval{std::lerp(span.low, span.high, -0.03), std::lerp(span.low, span.high, 1.03)}));

  Figure figure(subject.frame("Power profile", profiles.remark(), power, range));
  constexpr Colour kBand{0.72, 0.82, 0.93};
  const auto across = [&](Index row, Index i) {
    return std::clamp(power.fraction_of_value(curves.at(row, i)), -100.0, 100.0);
  };
  std::vector<Point> line;
  for (Index i = 0; i < count; ++i) {
    const double low = static_cast<double>(i) / static_cast<double>(count);
    const double high = static_cast<double>(i + 1) / static_cast<double>(count);
    const bool known = !std::isnan(both.at(0, i));
    const double left = known ? across(0, i) : 0;
    const double right = known ? across(2, i) : 1;
    figure.area({{left, low}, {right, low}, {right, high}, {left, high}}, known ? kBand : kNoData);
    line.push_back({across(1, i), (low + high) / 2});
  }
  figure.grid_lines();
  const Colour colour = ColourMap::sequential()(0.27);
  figure.line(line, colour, 2);
  if (count == 1) figure.line(line, colour, 8);
  figure.key(kBand, "One standard error");
  if (both.has_nan()) figure.key(kNoData, "No data (NaN)");
  return figure;
}

}  // namespace

Figure draw_lag_profiles(const Subject& subject, const LagProfiles& datasets) {
  using enum LagProfiles::View;
  const Profiles profiles(subject, datasets);
  if (datasets.view == ion_line) return draw_ion_line(subject, profiles);
  const bool over_time = datasets.view != profile && profiles.periods.size() > 1;
  return over_time ? draw_range_time(subject, profiles) : draw_profile(subject, profiles);
}

}  // namespace gpuproc::plot
