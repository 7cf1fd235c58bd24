// Tunes the kernels that spectrum compiles; docs/fused-kernels.md says how. Plans pass between the
// steps as lines, each with the KiB of shared memory first and any time after a semicolon.
//
//   plan_timer list COUNT KIB LENGTH...   prints COUNT unlike candidates for each length
//   plan_timer vary                       prints each plan's neighbours
//   plan_timer compile                    fills the cache for an H100; run one on each core
//   plan_timer time                       appends the picoseconds a bin, and checks the result
//   plan_timer fit                        prints the numbers of CostModel that fit those times

#include <fmt/ranges.h>

#include <array>
#include <bit>
#include <complex>
#include <iostream>
#include <map>

#include "core/error.hpp"
#include "core/random.hpp"
#include "device/choice.hpp"
#include "kernels/compiled/banks.hpp"
#include "kernels/compiled/cost.hpp"
#include "kernels/compiled/cuda_compiler.hpp"
#include "kernels/compiled/cuda_kernels.hpp"
#include "kernels/compiled/plan_text.hpp"
#include "kernels/compiled/planner.hpp"

namespace gpuproc::compiled {
namespace {

struct Trial {
  Index kib = 0;
  Plan plan;
  double picoseconds = 0;
};

std::vector<Trial> read_trials() {
  std::vector<Trial> trials;
  for (std::string line; std::getline(std::cin, line);) {
    Trial& trial =
        trials.emplace_back(Trial{std::stoi(line), parse_plan(line.substr(line.find(' ')))});
    lay_out(trial.plan, trial.kib * kKiB);
    if (line.find(';') != std::string::npos)
      trial.picoseconds = std::stod(line.substr(line.find(';') + 1));
  }
  return trials;
}

void print(Index kib, const Plan& plan) {
  std::cout << kib << ' ' << spell(plan) << '\n' << std::flush;
}

/// The planner's own choice comes first. Then each one counts against those that are like it.
void list(Index count, Index kib, Index length) {
  std::vector<Plan> plans = candidates({length, length, kib * kKiB});
  plans.resize(std::min<std::size_t>(plans.size(), 20 * count));
  std::vector<double> costs;
  for (Plan& plan : plans) {
    lay_out(plan, kib * kKiB);
    costs.push_back(CostModel().cost(plan));
  }
  for (Index i = 0; i < std::min(count, length_of(plans)); ++i) {
    const auto best = std::ranges::min_element(costs);
    const Plan chosen = plans[best - costs.begin()];
    print(kib, chosen);
    *best = HUGE_VAL;
    for (std::size_t j = 0; j < plans.size(); ++j) {
      const Plan& other = plans[j];
      if (describe(other) == describe(chosen)) costs[j] *= 1.015;
      if (other.layers == chosen.layers &&
          other.threads * other.blocks == chosen.threads * chosen.blocks)
        costs[j] *= 1.015;
      if (other.chirp == chosen.chirp && other.split == chosen.split) costs[j] *= 1.005;
    }
  }
}

void vary(const Trial& trial) {
  const auto change = [&](bool applies, const auto& edit) {
    Plan plan = trial.plan;
    edit(plan);
    if (applies) print(trial.kib, plan);
  };
  const Plan& given = trial.plan;
  change(given.ahead < given.columns(), [](Plan& plan) { ++plan.ahead; });
  change(given.ahead > 0, [](Plan& plan) { --plan.ahead; });
  change(!given.split, [](Plan& plan) { plan.paired_code = !plan.paired_code; });
  change(given.threads < 1024, [](Plan& plan) { plan.threads += 32; });
  change(given.threads > 32, [](Plan& plan) { plan.threads -= 32; });
  for (int eighths = 0; eighths <= 8; ++eighths) {
    change(!given.chirp && eighths != given.early_eighths,
           [=](Plan& plan) { plan.early_eighths = eighths; });
  }
  change(given.rounds(given.summing_pass()) > 1,
         [](Plan& plan) { plan.unrolled = !plan.unrolled; });
}

/// Times plans on 2000 gates, 25 samples apart.
class Stopwatch {
 public:
  Stopwatch() : values_(kPulses * kLongestPulse) {
    constexpr Index kDistinct = 1'000'003;
    for (Index i = 0; i < length_of(values_); ++i)
      values_[i] = i < kDistinct ? RandomField(1).noise(i) : values_[i - kDistinct];
    std::vector<Index> offsets(kGates);
    for (Index gate = 0; gate < kGates; ++gate) offsets[gate] = gate * kStep;
    stream_->copy(inputs_.get(), values_.data(), length_of(values_) * 8);
    stream_->copy(offsets_.get(), offsets.data(), kGates * 8);
    stream_->record()->wait();
  }

  double picoseconds(const Plan& plan) {
    const Kernels kernels(plan);
    const auto* inputs = reinterpret_cast<const Complex64*>(inputs_.get());
    const PulseBatch all{inputs,
                         (kGates - 1) * kStep + plan.bins,
                         inputs + kCodeStart,
                         reinterpret_cast<const Index*>(offsets_.get()),
                         kPulses,
                         kGates,
                         plan.bins,
                         1};
    auto* sums = reinterpret_cast<double*>(sums_.get());
    auto* scratch = reinterpret_cast<Complex64*>(scratch_.get());
    const auto launch = [&](Range pulses) {
      stream_->run({.on_cuda = [&](CUstream_st* handle) {
        const PulseBatch batch = all.part(pulses, {0, kGates});
        Schedule(plan, opened_.device->processors(), pulses.size(), kGates, false)
            .run(batch, kernels.tables(), scratch, {sums}, kernels.launcher(handle));
      }});
      return stream_->record();
    };
    stream_->fill(sums, std::byte{0}, kGates * plan.bins * 8);
    launch({0, kChecked});
    check(plan, all.sample_stride);
    const Index depth = plan.bins < 8000 ? 128 : 96;
    const Index launches = plan.bins < 4000 ? 2 : 1;
    EventPtr end = launch({0, 8});  // The GPU is then busy while the next is launched.
    const EventPtr start = end;
    for (Index i = 1; i <= launches; ++i)
      end = launch({kPulses - i * depth, kPulses - (i - 1) * depth});
    end->wait();
    start->wait();
    return end->seconds_since(*start) * 1e12 /
           static_cast<double>(launches * depth * kGates * plan.bins);
  }

 private:
  static constexpr Index kGates = 2000;
  static constexpr Index kStep = 25;
  static constexpr Index kPulses = 256;
  static constexpr Index kChecked = 3;
  static constexpr Index kLongest = 65536;
  static constexpr Index kLongestPulse = kGates * kStep + 2 * kLongest;
  static constexpr Index kCodeStart = kPulses * (kGates * kStep + kLongest);

  /// Some bins of the last gate, against the definition.
  void check(const Plan& plan, Index sample_stride) {
    std::vector<double> sums(plan.bins);
    stream_->copy(sums.data(), sums_.get() + (kGates - 1) * plan.bins * 8, length_of(sums) * 8);
    stream_->record()->wait();
    std::vector<double>& expected = expected_[plan.bins];
    const auto bin = [&](Index i) { return i * 7919 % plan.bins; };
    for (Index i = length_of(expected); i < 16; ++i) {
      const auto root = std::polar(1.0, -2 * fused::kPi * static_cast<double>(bin(i)) / plan.bins);
      double& sum = expected.emplace_back();
      for (Index pulse = 0; pulse < kChecked; ++pulse) {
        std::complex<double> value;
        for (Index j = plan.bins - 1; j >= 0; --j) {
          const Complex64 product = values_[pulse * sample_stride + (kGates - 1) * kStep + j] *
                                    values_[kCodeStart + pulse * plan.bins + j];
          value = value * root + std::complex<double>(product.re, product.im);
        }
        sum += std::norm(value);
      }
    }
    for (Index i = 0; i < length_of(expected); ++i) {
      if (std::abs(sums[bin(i)] - expected[i]) < 1e-4 * expected[i]) continue;
      throw InternalError("the plan {} is wrong", spell(plan));
    }
  }

  std::vector<Complex64> values_;
  std::map<int, std::vector<double>> expected_;
  ThreadPool pool_{1};
  OpenedDevice opened_ = open_device(parse_device_choice("cuda"), pool_);
  std::unique_ptr<Stream> stream_ = opened_.device->make_stream();
  Buffer inputs_ = opened_.device->allocate(kPulses * kLongestPulse * 8);
  Buffer offsets_ = opened_.device->allocate(kGates * 8);
  Buffer sums_ = opened_.device->allocate(kGates * kLongest * 8);
  Buffer scratch_ = opened_.device->allocate(kGiB);
};

struct Fit {
  /// The misfit of the times' logarithms. A plan far slower than its length's best counts less.
  double error = 0;
  double regret = 0;  ///< The mean share by which the model's choice is slower than the best.
};

Fit fit_of(const CostModel& model, const std::map<Index, std::vector<Trial>>& by_length) {
  Fit fit;
  for (const auto& [length, trials] : by_length) {
    const double best = std::ranges::min(trials, {}, &Trial::picoseconds).picoseconds;
    std::pair<double, double> chosen{HUGE_VAL, 0};
    double weights = 0;
    double sum = 0;
    double squares = 0;
    for (const Trial& trial : trials) {
      const double cost = model.cost(trial.plan);
      const double weight = std::pow(best / trial.picoseconds, 2);
      const double miss = std::log(cost / trial.picoseconds);
      weights += weight;
      sum += weight * miss;
      squares += weight * miss * miss;
      chosen = std::min(chosen, {cost, trial.picoseconds});
    }
    // A miss that all of a length's plans share hardly matters.
    fit.error +=
        (squares - 0.9 * sum * sum / weights) / weights / static_cast<double>(by_length.size());
    fit.regret += (chosen.second / best - 1) / static_cast<double>(by_length.size());
  }
  return fit;
}

void fit(const std::vector<Trial>& trials) {
  std::map<Index, std::vector<Trial>> by_length;
  for (const Trial& trial : trials) {
    by_length[trial.plan.bins * kKiB + trial.kib].push_back(trial);
  }
  auto numbers = std::bit_cast<std::array<double, sizeof(CostModel) / sizeof(double)>>(CostModel());
  Fit best = fit_of(CostModel(), by_length);
  for (int round = 0; round < 36; ++round) {
    const double step = 1 + 0.3 / (1 + round % 6);
    for (double& number : numbers) {
      for (const double factor : {step, 1 / step}) {
        number *= factor;
        const Fit now = fit_of(std::bit_cast<CostModel>(numbers), by_length);
        if (now.error < best.error)
          best = now;
        else
          number /= factor;
      }
    }
  }
  fmt::print("{:.3}\nrms error {:.3f}, mean regret {:.3f}\n", fmt::join(numbers, " "),
             std::sqrt(best.error), best.regret);
}

void run(const std::vector<std::string>& words) {
  const std::string& step = words.at(0);
  if (step == "list") {
    for (std::size_t i = 3; i < words.size(); ++i)
      list(std::stoi(words[1]), std::stoi(words[2]), std::stoi(words[i]));
    return;
  }
  const std::vector<Trial> trials = read_trials();
  if (step == "fit") return fit(trials);
  std::optional<Stopwatch> stopwatch;
  if (step == "time") stopwatch.emplace();
  for (const Trial& trial : trials) {
    if (step == "vary") vary(trial);
    if (step == "compile") {
      std::ignore = machine_code(trial.plan, 90);
      print(trial.kib, trial.plan);
    }
    if (!stopwatch) continue;
    fmt::print("{} {}; {:.3f}\n", trial.kib, spell(trial.plan), stopwatch->picoseconds(trial.plan));
  }
}

}  // namespace
}  // namespace gpuproc::compiled

int main(int argc, char** argv) {
  try {
    gpuproc::compiled::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
