#include "ops/pulsed/lags/lags.hpp"

#include "ops/launch.hpp"
#include "ops/pulsed/lags/lag_errors.hpp"
#include "ops/pulsed/lags/lag_feed.hpp"

namespace gpuproc {
namespace {

/// A row of the output is a period, and the depth of a step its number of pulses.
class LagComputation final : public Computation {
 public:
  LagComputation(const PulseTrain& train, const LagOptions& options,
                 const CleaningOptions& cleaning)
      : job_(train, options, cleaning),
        gates_(job_.geometry.shown),
        lags_(length_of(job_.geometry.lags)) {}

  [[nodiscard]] Layout layout() const override {
    const std::optional<double> rate = job_.periods.train().sample_rate;
    const auto factor = static_cast<double>(job_.geometry.downsample);
    Layout layout = job_.periods.layout();
    layout.rows = job_.periods.count();
    layout.datasets[0].rows_per_entry = 1;
    layout.axes[1].value = [this, factor](Index gate) {
      return job_.periods.train().range_at(static_cast<double>(job_.geometry.edges[gate]) * factor);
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
    FindingsOutput::describe(job_.periods.cleaning(), 1, layout);
    return layout;
  }

  [[nodiscard]] Effort effort() const override {
    const LagGeometry& geometry = job_.geometry;
    const auto products = static_cast<double>(
        capped_product(job_.periods.train().pulse_count, geometry.times.size() * lags_));
    const auto factors = static_cast<double>(capped_product(
        capped_product(job_.periods.count(), geometry.system_values), geometry.widest_band));
    return {job_.periods.core_seconds() +
            products * (8e-9 + 0.5e-9 * static_cast<double>(geometry.most_lit)) + 2e-9 * factors};
  }

  [[nodiscard]] Index depth() const override { return job_.periods.length() + job_.cut_off; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    const Run run(*this, tiling.depth, device);
    return {run.input.bytes(), Output(*this, {0, tiling.rows}).packing.bytes(),
            run.resident.bytes()};
  }

  /// A period that fits in a step is read once, and its pulses share the most work.
  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    constexpr Index kMostDepth = 8192;
    // Without moments, a GPU cannot sum the pulses as products of matrices, and is far slower.
    const Index room =
        device.backend() == Backend::cuda
            ? std::max(std::clamp(budget / 16, kGiB, 4 * kGiB), 3 * job_.moment_bytes())
            : 512 * kMiB;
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
    return [this, run = std::make_shared<Run>(*this, tiling.depth, device)](Range rows, Index index,
                                                                            std::byte* input) {
      const LagStep fed = run->feed.read(rows, index, input);
      const Output output(*this, rows);
      const Index row = fed.period - rows.begin;
      Step step{.input_bytes = fed.fetched.input_bytes,
                .steps_in_chunk = index + 1 + fed.steps_left};
      step.prepare = [=](const StepMemory& memory, Stream& stream) {
        StepQueue queue(memory, stream);
        run->feed.prepare(fed, queue);
        if (run->errors) run->errors->keep_frames(fed, run->feed, queue);
        if (!fed.last) return;
        run->feed.store_findings(fed.period, &output.pulses.in(memory.output)[row],
                                 output.findings);
      };
      step.compute = [=](const StepMemory& memory, Stream& stream) {
        compute(fed, *run, output, row, memory, stream);
      };
      if (fed.steps_left == 0) step.results = output.packing.blocks();
      return step;
    };
  }

  [[nodiscard]] Attributes summary() const override {
    return {{"lags", lags_}, {"band", job_.geometry.widest_band}};
  }

 private:
  struct Output {
    Output(const LagComputation& profiles, Range rows)
        : pulses(packing.result<Index>(rows)),
          acf(packing.result<Complex64>(rows, profiles.gates_, profiles.lags_)),
          variance(packing.result<float>(rows, profiles.gates_, profiles.lags_)),
          background(packing.result<Complex64>(rows, profiles.lags_)),
          background_variance(packing.result<float>(rows, profiles.lags_)),
          singular(packing.result<Index>(rows, profiles.lags_)),
          findings(profiles.job_.periods.cleaning(), profiles.gates_, 1, rows, packing) {}

    OutputPacking packing;
    Field<Index> pulses;
    Field<Complex64, 3> acf;
    Field<float, 3> variance;
    Field<Complex64, 2> background;
    Field<float, 2> background_variance;
    Field<Index, 2> singular;
    FindingsOutput findings;
  };

  /// The memory and the feed of one run. At worst, every pulse is a group by itself.
  struct Run {
    Run(const LagComputation& profiles, Index depth, const Device& device)
        : feed(profiles.job_, depth, device, input, resident) {
      const LagJob& job = profiles.job_;
      const LagGrid grid = job.geometry.grid(nullptr, nullptr);
      const Index lags = profiles.lags_;
      systems = resident.add<Complex128>(job.geometry.system_values);
      lit_before = resident.add<int>(depth, lags, grid.sent_times + 1);
      runs = resident.add<LitRuns>(depth, lags);
      weights = resident.add<float>(depth, lags, grid.times);
      running = resident.add<Complex128>(lags, depth, grid.most_lit + 1);
      resident.add<Complex128>(kLagOverrun);
      moments = resident.add<Complex128>(job.moments_for(depth), lags, grid.moment_values());
      right_sides = resident.add<Complex128>(job.slices_for(depth), lags, grid.gates + 1);
      if (job.measures_variances) errors.emplace(job, depth, input, resident);
    }

    Packing input;
    Packing resident;
    LagFeed feed;
    std::optional<LagErrors> errors;
    Field<Complex128> systems;
    Field<int, 3> lit_before;
    Field<LitRuns, 2> runs;
    Field<float, 3> weights;
    Field<Complex128, 3> running;
    Field<Complex128, 3> moments;
    Field<Complex128, 3> right_sides;
  };

  static void compute(const LagStep& step, const Run& run, const Output& output, Index row,
                      const StepMemory& memory, Stream& stream) {
    const LagFrames& frames = run.feed.frames();
    std::byte* const held = memory.resident;
    const View<Complex128> systems = run.systems.in(held);
    if (step.first) stream.fill(systems, {}, systems.bytes());
    const AddProductsKernel products{
        frames.grid,
        frames.batch,
        {run.lit_before.in(held), run.runs.in(held), run.weights.in(held), run.running.in(held),
         run.moments.in(held), run.right_sides.in(held)},
        systems};
    if (frames.batch.pulses > 0) launch(stream, products);
    if (!step.last) return;
    std::byte* const out = memory.output;
    const SolveLagsKernel solver{.grid = frames.grid,
                                 .systems = systems,
                                 .power = frames.power,
                                 .acf = output.acf.in(out)[row],
                                 .variance = output.variance.in(out)[row],
                                 .background = output.background.in(out)[row],
                                 .background_variance = output.background_variance.in(out)[row],
                                 .singular = output.singular.in(out)[row]};
    run.errors ? run.errors->solve(solver, products, held, stream) : launch(stream, solver);
  }

  LagJob job_;
  Index gates_;
  Index lags_;
};

}  // namespace

std::unique_ptr<Computation> make_lags(const PulseTrain& train, const LagOptions& options,
                                       const CleaningOptions& cleaning) {
  return std::make_unique<LagComputation>(train, options, cleaning);
}

}  // namespace gpuproc
