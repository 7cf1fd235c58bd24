#include <cmath>

#include "core/error.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {
namespace {

/// True for a number that may have been rounded to float32, as 0.1 is to 0.100000001.
bool may_be_rounded(double number) {
  return number != std::floor(number) && static_cast<float>(number) == number;
}

/// 0.3 * 10 is meant to be 3, so the rounding of a few operations is forgiven, in the precision
/// that the numbers have.
bool is_whole(double range, double samples_per_unit) {
  const double delay = range * samples_per_unit;
  const bool single = may_be_rounded(range) || may_be_rounded(samples_per_unit);
  const double slack = single ? std::min(0x1p-22 * std::abs(delay), 0.1) : 1e-15 * std::abs(delay);
  return std::abs(delay - std::round(delay)) <= 1e-9 + slack;
}

}  // namespace

Gates make_gates(std::vector<double> ranges, double samples_per_unit, const std::string& origin) {
  if (!std::isfinite(samples_per_unit) || samples_per_unit <= 0) {
    throw InputError("sr is {}, but must be a positive number of samples per range unit",
                     samples_per_unit);
  }
  Gates gates{std::move(ranges), samples_per_unit, {}};
  gates.delays.reserve(gates.ranges.size());
  for (const double range : gates.ranges) {
    const double delay = range * samples_per_unit;
    const bool whole = is_whole(range, samples_per_unit);
    if (!whole || std::round(delay) < 0 || delay > 0x1p53) {
      throw InputError(
          "{}: gate {} (range {}, sr {}) has a delay of {} samples, which is {}; ranges that are "
          "multiples of {} from 0 up fit",
          origin, gates.delays.size(), range, samples_per_unit, delay,
          whole ? "outside the echo" : "not a whole number", 1 / samples_per_unit);
    }
    gates.delays.push_back(std::llround(delay));
  }
  return gates;
}

Axis ranges_axis(const Gates& gates) {
  const bool whole = std::all_of(gates.ranges.begin(), gates.ranges.end(), [](double range) {
    return range == std::floor(range) && range <= 0x1p53;
  });
  return {.name = "ranges",
          .size = length_of(gates.ranges),
          .type = whole ? ElementType::int64 : ElementType::float64,
          .value = [ranges = std::make_shared<std::vector<double>>(gates.ranges)](
                       Index i) { return (*ranges)[i]; },
          .attributes = {{"long_name", "range gate; its delay is ranges * sr samples"},
                         {"sr", gates.samples_per_unit}}};
}

}  // namespace gpuproc
