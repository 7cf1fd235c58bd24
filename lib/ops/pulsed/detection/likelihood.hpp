#pragma once

#include <cmath>
#include <functional>
#include <vector>

/// The likelihood along one parameter. In Gaussian noise its logarithm, the *merit*, is a track's
/// matched-filter power over the noise power: a gain of x noise powers makes it e^x times as
/// likely.
namespace gpuproc::detect {

/// From `low` to `high`, both included.
struct Span {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  [[nodiscard]] bool holds(double value) const { return value >= low && value <= high; }
  [[nodiscard]] double nearest_to(double value) const {
    return std::fmin(std::fmax(value, low), high);
  }
  [[nodiscard]] Span from(double origin) const { return {low - origin, high - origin}; }
};

using Merit = std::function<double(double)>;

struct Node {
  double at = 0;
  double merit = 0;
};

/// Nodes whose merit is this far below the best have no weight.
constexpr double kNegligible = 9;

/// The maximum that is reached by going uphill from `start`, at first by `step`.
[[nodiscard]] Node summit_near(const Merit& merit, double start, double step, Span limits);

/// Nodes in rising order that cover the likelihood around `summit`. `step` is a guess at its width.
[[nodiscard]] std::vector<Node> nodes_around(const Merit& merit, Node summit, double step,
                                             Span limits);

/// One of the values that a parameter may have: a normal distribution, and its weight.
struct Belief {
  double at;
  double deviation;
  double weight;
};

/// The beliefs that nodes of a continuous parameter stand for.
[[nodiscard]] std::vector<Belief> beliefs_of(const std::vector<Node>& nodes);

/// The distance from `chosen` within which the true value lies with a chance of 68%.
[[nodiscard]] double one_sigma(const std::vector<Belief>& beliefs, double chosen);

}  // namespace gpuproc::detect
