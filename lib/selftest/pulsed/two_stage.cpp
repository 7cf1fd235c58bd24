#include <numbers>

#include "ops/pulsed/search/search.hpp"
#include "selftest/suites.hpp"

namespace gpuproc {
namespace {

constexpr double kSampleRate = 1e5;
constexpr double kWavelength = 30;  // So long that targets walk within a short period.

struct TwoStageCase {
  std::vector<Index> starts;
  Index length = 1;
  Index gates = 1;
  SearchOptions options;
  Index chunk_rows = 5;
};

Exact turned(double turns) { return std::polar(1.0, 2 * std::numbers::pi * turns); }

/// The cells of docs/search.md at one gate, each summed term by term. It takes the grid's sizes
/// from the design, and nothing from the kernels.
class ExactCells {
 public:
  ExactCells(const PulseTrain& train, const SearchGrid& grid, Range pulses)
      : train_(train),
        grid_(grid),
        pulses_(pulses),
        echo_(read_all<Complex64>(train.echo.source())),
        tx_(read_all<Complex64>(train.tx.source())) {
    for (Index pulse = pulses.begin; pulse < pulses.end; ++pulse) {
      const Index block = (train.time(pulse) - train.time(pulses.begin)) / grid.options.decimation;
      starts_.push_back(static_cast<double>(block));
      middle_ += (starts_.back() + half_pulse()) / static_cast<double>(pulses.size());
      for (Index j = 0; j < train.code_length; ++j)
        energy_ += power(tx_[train.tx_places.origin(pulse) + j]);
    }
  }

  [[nodiscard]] double largest(Index delay) const {
    const SearchGrid::SecondStage& second = grid_.second_stage.value();
    const Sequence& accelerations = *grid_.options.accelerations;
    double most = 0;
    for (Index first = 0; first < accelerations.count; first += second.group) {
      const Range group{first, std::min(first + second.group, accelerations.count)};
      const double central = (chirp(group.begin) + chirp(group.end - 1)) / 2;
      for (Index bin = grid_.bins.first; bin < grid_.bins.first + grid_.bins.count; ++bin) {
        const std::vector<Exact> sums = within_pulses(
            delay, static_cast<double>(bin) / static_cast<double>(grid_.nfft), central);
        for (Index i = group.begin; i < group.end; ++i)
          most = std::max(most, across_pulses(sums, chirp(i) - central));
      }
    }
    return most / energy_;
  }

 private:
  [[nodiscard]] double half_pulse() const { return static_cast<double>(grid_.blocks - 1) / 2; }
  [[nodiscard]] double chirp(Index i) const {
    return (*grid_.options.accelerations)[i] * grid_.chirp_per_acceleration();
  }

  [[nodiscard]] std::vector<Exact> within_pulses(Index delay, double frequency,
                                                 double central) const {
    std::vector<Exact> sums(pulses_.size());
    const Index row = train_.echo.source().shape().back();
    for (Index p = 0; p < pulses_.size(); ++p) {
      const double start = starts_[p];
      const double turns = (frequency + 2 * central * middle_) * start - central * start * start;
      const Index steps =
          std::llround(turns * grid_.delay_per_turn() / static_cast<double>(grid_.walk.step));
      const Index first = delay + (grid_.walk.reach > 0 ? steps * grid_.walk.step : 0);
      for (Index j = 0; j < train_.code_length; ++j) {
        if (first + j < 0 || first + j >= row) continue;
        const Index block = j / grid_.options.decimation;
        const double time = start + static_cast<double>(block);
        sums[p] += exact(echo_[train_.places.origin(pulses_.begin + p) + first + j]) *
                   std::conj(exact(tx_[train_.tx_places.origin(pulses_.begin + p) + j])) *
                   turned(central * std::pow(time - middle_, 2) - frequency * time);
      }
    }
    return sums;
  }

  [[nodiscard]] double across_pulses(const std::vector<Exact>& sums, double rest) const {
    const SearchGrid::SecondStage& second = *grid_.second_stage;
    double most = 0;
    for (Index i = -second.offsets / 2; i < second.offsets / 2; ++i) {
      Exact sum = 0;
      for (Index p = 0; p < pulses_.size(); ++p) {
        const double time = starts_[p] + half_pulse() - middle_;
        sum += sums[p] * turned((rest * time - static_cast<double>(i) * second.offset_step) * time);
      }
      most = std::max(most, std::norm(sum));
    }
    return most;
  }

  const PulseTrain& train_;
  const SearchGrid& grid_;
  Range pulses_;
  std::vector<Complex64> echo_;
  std::vector<Complex64> tx_;
  std::vector<double> starts_;
  double middle_ = 0;
  double energy_ = 0;
};

double two_stage_error(const TwoStageCase& sizes, Device& device) {
  const Index pulses = length_of(sizes.starts);
  const Index samples = sizes.length + 2 * sizes.gates;
  std::vector<double> delays(sizes.gates);
  for (Index i = 0; i < sizes.gates; ++i)
    delays[i] = static_cast<double>(i * 7 % (2 * sizes.gates));
  PulseTrain train = train_of_rows(
      memory_source("echo", {pulses, samples}, random_samples(pulses * samples, 1)),
      memory_source("tx", {pulses, sizes.length}, random_samples(pulses * sizes.length, 2)),
      make_gates(delays, 1, "ranges"));
  train.time = [&sizes](Index pulse) { return sizes.starts[pulse]; };
  train.sample_rate = kSampleRate;
  train.carrier = kSpeedOfLight / kWavelength;
  const SearchGrid grid = design_grid(train, sizes.options);
  const auto output =
      run_guarded(*make_search(train, grid), device, {.chunking = {.rows = sizes.chunk_rows}});
  const float* actual = output->values<float>("peak_power").data();
  RelativeError error;
  for (Index period = 0; period < divide_up(pulses, *grid.options.coherent); ++period) {
    const ExactCells cells(train, grid, piece({0, pulses}, *grid.options.coherent, period));
    for (const Index delay : train.gates.delays) error.add(*actual++, cells.largest(delay));
  }
  return error.value();
}

}  // namespace

Checks two_stage_checks() {
  const std::vector<std::pair<const char*, TwoStageCase>> cases{
      {"even pulses",
       {{0, 900, 1800, 2700, 3600, 4500, 5400},
        37,
        6,
        {.coherent = 4,
         .decimation = 3,
         .accelerations = {{-4e4, 9e3, 11}},
         .no_range_walk = true}}},
      {"uneven pulses that walk",
       {{0, 301, 511, 1203, 1400},
        13,
        9,
        {.coherent = 3, .accelerations = {{-2e6, 3e6, 3}}, .range_walk = true}}},
      {"some velocities that walk",
       {{0, 800, 1600},
        23,
        4,
        {.coherent = 3, .decimation = 2, .velocities = {{-2e4, 3e5}}, .range_walk = true}}},
      {"one block a pulse",
       {{0, 96, 192, 288, 384},
        16,
        7,
        {.coherent = 5, .decimation = 16, .no_range_walk = true},
        7}},
      {"several tiles of bins", {{0, 9000}, 601, 1, {.coherent = 2, .no_range_walk = true}}}};
  Checks checks;
  for (const auto& named : cases) {
    checks.push_back(
        {fmt::format("search in two stages, {}", named.first), 1e-5,
         [sizes = named.second](Device& device) { return two_stage_error(sizes, device); }});
  }
  return checks;
}

}  // namespace gpuproc
