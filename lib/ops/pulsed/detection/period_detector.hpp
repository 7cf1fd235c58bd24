#pragma once

#include "ops/pulsed/detection/grid.hpp"
#include "ops/pulsed/detection/profile.hpp"

namespace gpuproc::detect {

struct Target {
  [[nodiscard]] const Track& track() const { return fit.echo.track; }
  /// What disturbs its fit. A ridge 40 dB down is no more than what its own model misses.
  [[nodiscard]] double disturbance(double of_noise) const {
    return ridge.level > 1e-4 * fit.power ? std::max(of_noise, ridge.level) : of_noise;
  }
  [[nodiscard]] double snr() const { return fit.power / noise.matched; }

  Candidate candidate;
  Fit fit;
  Noise noise;
  Ridge ridge;  ///< Along its line, without its own sidelobes.
  /// If not, it is subtracted on trial: its noise may be other targets that are yet to be found.
  bool is_detected = false;
  bool needs_refit = false;
  bool absorbs_all = false;
};

/// Finds the targets of one period in rounds. Each takes the strongest candidates that do not
/// overlap, fits them, and subtracts their echoes. The grid then searches again what has changed.
class PeriodDetector {
 public:
  /// The most echoes that are subtracted within a code's length of each other; each is fitted again
  /// beside each new one. Further targets are listed without that.
  static constexpr Index kMostOverlapping = 16;

  explicit PeriodDetector(std::unique_ptr<Grid> grid)
      : grid_(std::move(grid)), period_(grid_->period), residual_(grid_->residual) {}

  /// False once the period is done.
  bool take_round();

  [[nodiscard]] Grid& grid() const { return *grid_; }
  [[nodiscard]] std::vector<Target> targets() const;

 private:
  struct Change {
    Range delays;
    double noise;
  };
  struct KnownRidge {
    Track track;
    Ridge ridge;
  };

  /// Adds a target if the candidate is one. Returns it if its echo is subtracted.
  const Target* examine(const Candidate& found);
  /// With several channels, turns the beam to a target, whose echo is then subtracted if it has a
  /// `key`.
  void look_at(Target& target, std::optional<Index> key);
  /// Measures the noise of a candidate that the grid has not tested. False if it cannot pass.
  bool take_first_look(Target& target);
  /// What a ridge asks of a candidate whose own sidelobes are still in the samples.
  [[nodiscard]] Ridge ridge_before_fit(const Target& target);
  /// Fits and subtracts until the noise, by which a fit judges what is significant, stops falling.
  bool fit_and_subtract(Index key, Target& target, bool is_new);
  /// Measures the ridge of a target whose echo is subtracted. False if it does not stand above
  /// that.
  bool clears_ridge(Target& target);
  /// Subtracts a new target's echo. False if it is neither detected nor worth a trial.
  bool try_subtracting(Index key, Target& target, bool is_on_ridge);
  void refit(Index key, Target& target);
  /// Refits the targets that new ones overlap, in turn, until none changes.
  void settle();
  void mark_neighbours(Index key);

  [[nodiscard]] std::optional<Fit> fit_of(const Target& target, bool is_new) const;
  /// The keys of the subtracted targets within a code's length.
  [[nodiscard]] std::vector<Index> overlapping(const Track& track) const;
  [[nodiscard]] bool is_leftover(const Target& target) const;
  [[nodiscard]] Noise above_floor(Noise noise, const Fit& fit) const;

  std::unique_ptr<Grid> grid_;
  const Period& period_;
  Residual& residual_;
  std::vector<Candidate> pending_;
  std::map<Index, Target> subtracted_;   // By the keys of their echoes.
  std::multimap<double, Target> faint_;  // By delay.
  std::vector<Change> changes_;          // These two last for one round.
  std::vector<KnownRidge> ridges_;
  Index next_key_ = 0;
  Index rounds_ = 0;
  Index refits_ = 0;
};

}  // namespace gpuproc::detect
