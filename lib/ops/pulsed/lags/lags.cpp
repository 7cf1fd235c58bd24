#include "ops/pulsed/lags/lags.hpp"

#include "ops/launch.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/lags/lag_feed.hpp"

namespace gpuproc {
namespace {

/// A row of the output is a period, and the depth of a step its number of pulses.
class LagProfiles final : public Computation {
 public:
  LagProfiles(PulseTrain train, const LagOptions& options)
      : job_(std::move(train), options),
        gates_(job_.geometry.gates()),
        lags_(length_of(job_.geometry.lags)) {}

  [[nodiscard]] Layout layout() const override {
    const std::optional<double> rate = job_.periods.train().sample_rate;
    const auto factor = static_cast<double>(job_.geometry.downsample);
    Layout layout = job_.periods.layout();
    layout.rows = job_.periods.count();
    layout.datasets[0].rows_per_entry = 1;
    layout.axes[1].value = [this, rate, factor](Index gate) {
      const double delay = static_cast<double>(job_.geometry.edges[gate]) * factor;
      return rate ? kSpeedOfLight * delay / (2 * *rate) : delay;
    };
    layout.axes.push_back(
        {.name = "lag",
         .size = lags_,
         .value =
             [this, rate, factor](Index lag) {
               return job_.geometry.lags[lag].samples * factor / rate.value_or(1);
             },
         .attributes = {{"long_name", "lag"}, {"units", rate ? "s" : "samples"}}});
    const auto add = [&layout](const char* name, ElementType type, bool by_range,
                               const char* meaning, const char* units) {
      std::vector<std::string> axes{"time", "lag"};
      if (by_range) axes.insert(axes.begin() + 1, "range");
      layout.datasets.push_back({name, type, axes, {{"long_name", meaning}, {"units", units}}});
    };
    using enum ElementType;
    add("acf", complex64, true, "E[conj z(t) z(t + lag)] of the scatter from one sample of delay",
        "(echo units / tx units)^2");
    add("variance", float32, true, "E[|error of acf|^2]", "(echo units / tx units)^4");
    add("background", complex64, false, "autocorrelation of what is no echo", "echo units^2");
    add("background_variance", float32, false, "E[|error of background|^2]", "echo units^4");
    add("singular", int64, false, "unknowns that the products cannot tell apart", "1");
    FindingsOutput::describe(job_.periods.train(), 1, layout);
    return layout;
  }

  [[nodiscard]] Index depth() const override { return job_.periods.length() + job_.cut_off; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    return {.input = LagInput(job_, tiling.depth).packing.bytes(),
            .output = Output(*this, {0, tiling.rows}).packing.bytes(),
            .resident = Resident(*this, tiling.depth, device).packing.bytes()};
  }

  /// A period that fits in a step is read once, and its pulses share the most work.
  [[nodiscard]] Tiling preferred_tiling(Device& device, Index /*budget*/) const override {
    constexpr Index kMostDepth = 8192;
    const Index room = device.backend() == Backend::cuda ? kGiB : 512 * kMiB;
    const auto bytes = [&](Index pulses) {
      const Footprint step = footprint({1, pulses}, device);
      return kSlots * step.input + step.resident;
    };
    const Index pulses = largest_fitting(std::min(depth(), kMostDepth), [&](Index count) {
      return bytes(count) - bytes(1) <= room;
    });
    return {std::clamp<Index>(2 * kMiB / footprint({1, 1}, device).output, 1, job_.periods.count()),
            pulses};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    return [this, resident = Resident(*this, tiling.depth, device),
            feed = LagFeed(job_, tiling.depth, device.pool())](Range rows, Index index,
                                                               std::byte* input) mutable {
      const LagStep fed = feed.read(rows, index, input);
      Step step{.input_bytes = fed.input.packing.bytes(),
                .compute = [this, fed, resident, rows](
                               const StepMemory& memory,
                               Stream& stream) { compute(fed, resident, rows, memory, stream); },
                .steps_in_chunk = index + 1 + fed.steps_left};
      if (fed.steps_left == 0) step.results = results_of(rows);
      return step;
    };
  }

  [[nodiscard]] Attributes summary() const override {
    return {{"lags", lags_}, {"band", job_.geometry.widest_band}};
  }

 private:
  struct Output {
    Output(const LagProfiles& profiles, Range rows)
        : findings(profiles.job_.periods.train(), 1, rows, packing) {
      const Index by_lag = capped_product(rows.size(), profiles.lags_);
      pulses = packing.add<Index>(rows.size());
      acf = packing.add<Complex64>(capped_product(by_lag, profiles.gates_));
      variance = packing.add<float>(capped_product(by_lag, profiles.gates_));
      background = packing.add<Complex64>(by_lag);
      background_variance = packing.add<float>(by_lag);
      singular = packing.add<Index>(by_lag);
    }

    Packing packing;
    FindingsOutput findings;
    Field<Index> pulses;
    Field<Complex64> acf;
    Field<float> variance;
    Field<Complex64> background;
    Field<float> background_variance;
    Field<Index> singular;
  };

  /// At worst, every pulse is a group by itself.
  struct Resident {
    Resident(const LagProfiles& profiles, Index depth, const Device& device) {
      const LagJob& job = profiles.job_;
      const LagGrid grid = job.geometry.grid(nullptr, nullptr);
      const Index patterns = capped_product(depth, profiles.lags_);
      systems = packing.add<Complex128>(job.geometry.system_values);
      lit_before = packing.add<int>(capped_product(patterns, grid.sent_times + 1));
      runs = packing.add<LitRuns>(patterns);
      weights = packing.add<float>(capped_product(patterns, grid.times));
      running = packing.add<Complex128>(capped_product(patterns, grid.most_lit + 1) + kLagOverrun);
      moments = packing.add<Complex128>(capped_product(
          std::min(job.most_moments, depth / 3) * profiles.lags_, grid.moment_values()));
      right_sides =
          packing.add<Complex128>(job.slices_for(depth) * profiles.lags_ * (grid.gates + 1));
      // Never touched; it only makes the plan leave room on the host.
      packing.add<std::byte>(
          FrameReader::bytes_for(job.periods.train(), job.geometry, job.periods.length(),
                                 std::min<Index>(depth, device.pool().threads())) +
          capped_product(depth, 4 * grid.sample_stride() + grid.sent_stride()));
    }

    Packing packing;
    Field<Complex128> systems;
    Field<int> lit_before;
    Field<LitRuns> runs;
    Field<float> weights;
    Field<Complex128> running;
    Field<Complex128> moments;
    Field<Complex128> right_sides;
  };

  void compute(const LagStep& step, const Resident& resident, Range rows, const StepMemory& memory,
               Stream& stream) const {
    const LagGrid grid =
        job_.geometry.grid(step.input.lags.in(memory.input), step.input.edges.in(memory.input));
    std::byte* const held = memory.resident;
    Complex128* systems = resident.systems.in(held);
    if (step.first)
      stream.fill(systems, {}, job_.geometry.system_values * Index{sizeof(Complex128)});
    if (step.counts.pulses > 0) {
      launch(stream, AddProductsKernel{grid,
                                       step.batch(memory.input),
                                       {resident.lit_before.in(held), resident.runs.in(held),
                                        resident.weights.in(held), resident.running.in(held),
                                        resident.moments.in(held), resident.right_sides.in(held)},
                                       systems});
    }
    if (!step.last) return;
    const Output output(*this, rows);
    const Index row = step.period - rows.begin;
    std::byte* const out = memory.output;
    launch(stream,
           SolveLagsKernel{.grid = grid,
                           .systems = systems,
                           .power = step.power,
                           .acf = output.acf.in(out) + row * gates_ * lags_,
                           .variance = output.variance.in(out) + row * gates_ * lags_,
                           .background = output.background.in(out) + row * lags_,
                           .background_variance = output.background_variance.in(out) + row * lags_,
                           .singular = output.singular.in(out) + row * lags_});
    stream.copy(output.pulses.in(out) + row, step.input.valid.in(memory.input), sizeof(Index));
    output.findings.store(step.input.findings, step.period, {0, gates_}, memory, stream);
  }

  [[nodiscard]] std::vector<FinishedBlock> results_of(Range rows) const {
    const Output output(*this, rows);
    std::vector<FinishedBlock> results;
    const auto add = [&](Index columns, Index offset) {
      results.push_back({{length_of(results), rows, {0, columns}}, offset});
    };
    add(1, output.pulses.offset);
    add(gates_ * lags_, output.acf.offset);
    add(gates_ * lags_, output.variance.offset);
    add(lags_, output.background.offset);
    add(lags_, output.background_variance.offset);
    add(lags_, output.singular.offset);
    output.findings.append_to(results);
    return results;
  }

  LagJob job_;
  Index gates_;
  Index lags_;
};

}  // namespace

std::unique_ptr<Computation> make_lags(PulseTrain train, const LagOptions& options) {
  if (train.echo_holds_tx && !train.usable) {
    // The code itself would drown the powers by which all products are weighted.
    std::vector<Range> windows =
        merged({{0, train.tx_offset}, {train.tx_offset + train.code_length, kHuge}});
    train = keeping_only(std::move(train), std::move(windows), nullptr);
  }
  return std::make_unique<LagProfiles>(std::move(train), options);
}

}  // namespace gpuproc
