#include "plot/ruler.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

namespace gpuproc::plot {
namespace {

constexpr Index kMostTicks = 9;

/// 1, 2 or 5 times a power of ten.
double tick_step(double span) {
  const double decade = std::pow(10, std::floor(std::log10(span / kMostTicks)));
  for (const double multiple : {1, 2, 5}) {
    if (span / (multiple * decade) <= kMostTicks) return multiple * decade;
  }
  return 10 * decade;
}

/// Spells `value` with just the digits that tell apart values that differ by `step`.
std::string tick_text(double value, double step) {
  if (std::abs(value) < step * 1e-6) return "0";
  const int last = static_cast<int>(std::floor(std::log10(step) + 1e-9));
  const int first = static_cast<int>(std::floor(std::log10(std::abs(value)) + 1e-9));
  const std::string digits =
      last > 5 || first < -4
          ? fmt::format("{:.{}g}", std::abs(value), std::max(first - last, 0) + 1)
          : fmt::format("{:.{}f}", std::abs(value), std::max(0, -last));
  return (value < 0 ? "−" : "") + digits;
}

}  // namespace

Ruler::Ruler(std::string name, std::string units, Interval ends)
    : name_(std::move(name)), units_(std::move(units)), ends_(ends) {}

Ruler Ruler::of_indices(std::string name, Index count) {
  Ruler ruler(std::move(name), "", {-0.5, static_cast<double>(count) - 0.5});
  ruler.cells_ = count;
  ruler.whole_numbers_ = true;
  return ruler;
}

Ruler Ruler::of_coordinates(std::string name, std::string units, std::vector<double> values,
                            bool sorted) {
  const Index count = length_of(values);
  if (!std::all_of(values.begin(), values.end(), [](double x) { return std::isfinite(x); })) {
    return of_indices(name + " index", count);
  }
  Ruler ruler(std::move(name), std::move(units), {});
  if (sorted && !std::is_sorted(values.begin(), values.end())) {
    std::vector<Index> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return values[a] < values[b]; });
    ruler.places_.resize(count);
    for (Index i = 0; i < count; ++i) ruler.places_[order[i]] = i;
    std::sort(values.begin(), values.end());
  }
  const double step =
      (values.back() - values.front()) / static_cast<double>(std::max<Index>(count - 1, 1));
  ruler.ends_ = {values.front() - step / 2, values.back() + step / 2};
  ruler.cells_ = count;
  ruler.whole_numbers_ = std::abs(step) >= 1;
  bool even = step != 0;
  for (Index i = 0; i < count && even; ++i) {
    even =
        std::abs(values[i] - values.front() - step * static_cast<double>(i)) <= std::abs(step) / 4;
  }
  if (!even) ruler.uneven_ = std::move(values);
  return ruler;
}

Ruler Ruler::of_labels(std::string name, std::vector<std::string> labels, Interval ends) {
  Ruler ruler(std::move(name), "", ends);
  ruler.whole_numbers_ = true;
  ruler.labels_ = std::move(labels);
  return ruler;
}

std::pair<double, const char*> Ruler::prefix() const {
  const double largest = std::max(std::abs(ends_.low), std::abs(ends_.high));
  if (units_ == "Hz" && largest >= 1e6) return {1e6, "M"};
  if ((units_ == "Hz" || units_ == "m") && largest >= 5e3) return {1e3, "k"};
  if (units_ == "s" && largest > 0 && largest < 0.1) return {1e-3, "m"};
  return {1, ""};
}

std::string Ruler::label() const {
  const std::string text =
      units_.empty() ? name_ : fmt::format("{} ({}{})", name_, prefix().second, units_);
  return uneven_.size() > 1 ? text + ", unevenly spaced" : text;
}

std::vector<Tick> Ruler::ticks() const {
  const double unit = prefix().first;
  std::vector<Tick> ticks;
  if (!uneven_.empty()) {
    const Index count = std::min(cells_, kMostTicks - 2);
    for (Index i = 0; i < count; ++i) {
      const Index cell = i * (cells_ - 1) / std::max<Index>(count - 1, 1);
      ticks.push_back({(static_cast<double>(cell) + 0.5) / static_cast<double>(cells_),
                       fmt::format("{:.6g}", uneven_[cell] / unit)});
    }
    return ticks;
  }
  const double span = std::abs(ends_.high - ends_.low) / unit;
  if (!std::isnormal(span)) return ticks;
  const double step = std::max(tick_step(span), whole_numbers_ ? 1 / unit : 0);
  const double first = std::ceil(std::min(ends_.low, ends_.high) / unit / step - 1e-9);
  for (Index i = 0; i <= kMostTicks; ++i) {
    const double value = (first + static_cast<double>(i)) * step;
    const double fraction = fraction_of_value(value * unit);
    if (!(fraction >= -1e-9 && fraction <= 1 + 1e-9)) continue;
    const bool has_label = value >= 0 && value < static_cast<double>(labels_.size());
    ticks.push_back(
        {fraction, has_label ? labels_[static_cast<Index>(value)] : tick_text(value, step)});
  }
  std::ranges::sort(ticks, {}, &Tick::fraction);
  return ticks;
}

double Ruler::fraction_of_value(double value) const {
  // Halved, so that the span of the largest numbers does not overflow.
  return (value / 2 - ends_.low / 2) / (ends_.high / 2 - ends_.low / 2);
}

double Ruler::fraction_of_cell(Index cell) const {
  return (static_cast<double>(place(cell)) + 0.5) / static_cast<double>(cells_);
}

}  // namespace gpuproc::plot
