#include <map>

#include "ops/pulsed/detection/fitting.hpp"

namespace gpuproc::detect {
namespace {

/// The likelihood of each change of the frequency within the pulses, at the delay that suits it.
class FrequencyScan {
 public:
  FrequencyScan(const Fitting& fitting, LagSums& sums)
      : fitting_(fitting),
        sums_(sums),
        edge_weight_(fitting.doubt() /
                     std::max({fitting.doubt(), fitting.at_edges, fitting.edge_power() / 10})),
        own_(fitting.echo.track.frequency_at(fitting.period().start)),
        step_(0.25 / std::max(real(fitting.period().length),
                              std::abs(fitting.echo.track.walk) * fitting.period().span() /
                                  fitting.period().waveform->resolution)) {}

  [[nodiscard]] Node at(double change) { return {change, best_delay(change).merit}; }

  /// The track with this change.
  [[nodiscard]] Track track(double change) {
    Track changed = changed_by(change);
    changed.delay = best_delay(change).at;
    return changed;
  }

  /// Nodes around the best change, within the frequencies that it may have.
  [[nodiscard]] std::vector<Node> survey() {
    const Merit merit = [this](double change) { return at(change).merit; };
    const Span possible = fitting_.motions.possible.from(own_);
    limits = fitting_.motions.asked.from(own_);
    Node best = summit_near(merit, 0, step_, limits);
    if (!limits.holds(0) || !limits.holds(best.at - step_) || !limits.holds(best.at + step_)) {
      const Node beyond = summit_near(merit, 0, step_, possible);
      if (beyond.merit > best.merit + fitting_.clear_gain() * edge_weight_) {
        best = beyond;
        limits = possible;
      }
    }
    const double guess = step_ / std::sqrt(std::max(best.merit, 1.0));
    std::vector<Node> nodes = nodes_around(merit, best, guess, limits);
    const Node top = std::ranges::max(nodes, {}, &Node::merit);
    // A chirp's likelihood is a long ridge with ripples, and the first summit may be one of those.
    if (top.merit < best.merit + 1) return nodes;
    return nodes_around(merit, summit_near(merit, top.at, guess, limits), guess, limits);
  }

  /// The change to the least speed that is allowed, as a multiple of `unit` unless that is 0.
  [[nodiscard]] double slowest(double unit) const { return allowed_near(-own_, unit); }

  [[nodiscard]] double allowed_near(double change, double unit) const {
    if (unit == 0) return limits.nearest_to(change);
    const double inset = std::min(unit, limits.high - limits.low) / 2;
    return std::round(Span{limits.low + inset, limits.high - inset}.nearest_to(change) / unit) *
           unit;
  }

  Span limits;

 private:
  /// Delays that were fitted pulse by pulse say nothing of the velocity, so they stay as they are.
  [[nodiscard]] Track changed_by(double change) const {
    Track changed = fitting_.echo.track;
    changed.frequency += change;
    if (changed.drift != 0 || !changed.jitter.empty()) changed.drift -= changed.walk * change;
    return changed;
  }

  Node best_delay(double change) {
    if (const auto known = known_.find(change); known != known_.end()) return known->second;
    Track changed = changed_by(change);
    changed.delay += change * fitting_.period().waveform->coupling;
    Node best = fitting_.best_delay(sums_, changed, fitting_.echo.response);
    if (fitting_.period().waveform->coupling == 0) return known_[change] = best;
    // The ends of a chirp are less sure than its walk, so the two are told apart.
    changed.delay = best.at;
    Track standing = changed;
    standing.drift = fitting_.echo.track.drift - changed.walk * change;
    const auto merit = [&](const Track& track, Index response) {
      return fitting_.power_of(sums_, track, response) / fitting_.doubt();
    };
    double of_edges = merit(standing, fitting_.echo.response);
    const double of_walk = best.merit - of_edges;
    // A wrong response suits some fractions of a sample better, which would ripple a chirp's ridge.
    for (Index response = 0; response < response_count(); ++response) {
      if (response != kSharingResponse) of_edges = std::max(of_edges, merit(standing, response));
    }
    best.merit = of_walk + of_edges * edge_weight_;
    return known_[change] = best;
  }

  const Fitting& fitting_;
  LagSums& sums_;
  double edge_weight_;
  double own_;
  double step_;  // A quarter of a turn within a pulse, or of a resolution in the walk.
  std::map<double, Node> known_;
};

/// The repeats on either side of `centre` that have any weight.
std::vector<Node> repeats_around(FrequencyScan& scan, double centre, double unit) {
  constexpr Index kMostEachSide = 32;
  std::vector<Node> nodes{scan.at(centre)};
  const double least = nodes.front().merit - kNegligible;
  for (const double side : {-unit, unit}) {
    for (Index i = 1; i <= kMostEachSide && scan.limits.holds(centre + real(i) * side); ++i) {
      nodes.push_back(scan.at(centre + real(i) * side));
      if (nodes.back().merit < least) break;
    }
  }
  return nodes;
}

/// Without phases across the pulses, a chirp shows only in how their frequencies differ.
void find_incoherent_chirp(Fitting& fitting, LagSums& sums) {
  const Motions& motions = fitting.motions;
  Track& track = fitting.echo.track;
  Summit& summit = fitting.summits.front();
  summit = {};
  if (motions.chirp_reach == 0) {
    track.chirp = motions.chirp;
    return;
  }
  const Span limits{motions.chirp - motions.chirp_reach, motions.chirp + motions.chirp_reach};
  const Merit merit = [&](double chirp) {
    Track tried = track;
    tried.chirp = chirp;
    return fitting.power_of(sums, tried, fitting.echo.response) / fitting.doubt();
  };
  const Node best = summit_near(merit, motions.chirp, motions.chirp_reach / 4, limits);
  const std::vector<Node> nodes = nodes_around(merit, best, motions.chirp_reach / 16, limits);
  track.chirp = best.at;
  summit.chirp_variance = std::pow(one_sigma(beliefs_of(nodes), best.at), 2);
}

/// Uneven pulses repeat nothing exactly, so their summits are the alternatives.
void weigh_summits(Fitting& fitting) {
  const Summit& best = fitting.summits.front();
  fitting.alternatives.clear();
  for (const Summit& summit : fitting.summits) {
    const double merit = (summit.power - best.power) / fitting.fluctuation.of_phase;
    fitting.alternatives.push_back({{summit.frequency - best.frequency, 0, std::exp(merit)}});
  }
}

}  // namespace

void find_repeat(Fitting& fitting, LagSums& sums) {
  const Period& period = fitting.period();
  const bool is_incoherent = fitting.fluctuation.is_incoherent && sums.has_each_pulse();
  const bool is_free = is_incoherent || period.pulses() == 1;
  if (period.length == 1 && period.spacing <= 1) return weigh_summits(fitting);
  if (!is_free && 2 * period.spacing < real(period.length)) return weigh_summits(fitting);
  if (is_incoherent) find_incoherent_chirp(fitting, sums);

  FrequencyScan scan(fitting, sums);
  std::vector<Node> nodes = scan.survey();
  std::vector<Belief> beliefs = beliefs_of(nodes);
  const double unit = is_free ? 0 : 1 / period.spacing;
  Node best = std::ranges::max(nodes, {}, &Node::merit);
  const double width = one_sigma(beliefs, best.at);
  const bool are_few = unit > width / 3;
  if (are_few) {
    nodes = repeats_around(scan, scan.allowed_near(best.at, unit), unit);
    best = std::ranges::max(nodes, {}, &Node::merit);
    beliefs.clear();
    for (const Node node : nodes)
      beliefs.push_back({node.at, 0, std::exp(node.merit - best.merit)});
  }

  // Most targets are slow, and what a model misses makes a likelihood less sure than it looks.
  const bool is_flat = std::ranges::min(nodes, {}, &Node::merit).merit > best.merit - 2;
  const double tie = std::max({fitting.motions.tie, fitting.misfit > 2 * fitting.noise ? 4.0 : 0,
                               unit > width ? 2.0 : 0, is_flat || unit > 0 ? 0.5 : 0});
  const double slowest = scan.slowest(unit);
  const bool may_tie = tie > 0 &&
                       slowest > std::ranges::min(nodes, {}, &Node::at).at - unit - 1e-12 &&
                       slowest < std::ranges::max(nodes, {}, &Node::at).at + unit + 1e-12;
  const double chosen = may_tie && scan.at(slowest).merit > best.merit - tie
                            ? slowest
                            : scan.allowed_near(best.at, unit);

  const Track track = scan.track(chosen);
  fitting.alternatives.clear();
  for (const Belief& belief : beliefs) {
    const double delay = scan.track(belief.at).delay_at(period.start);
    const double per_frequency = period.waveform->coupling + track.walk * period.start;
    fitting.alternatives.push_back({{belief.at - chosen, belief.deviation, belief.weight},
                                    delay - track.delay_at(period.start),
                                    std::abs(belief.deviation * per_frequency)});
  }
  const double received = fitting.echo.track.received_at(0);
  fitting.echo.track = track;
  if (!is_free) fitting.echo.track.receive_at(received + chosen);
  if (!is_free) return;
  Summit& summit = fitting.summits.front();
  summit.frequency_variance = summit.covariance = 0;
}

}  // namespace gpuproc::detect
