#include "ops/pulsed/correlate/correlate.hpp"

#include "kernels/correlate/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/reader/pulse_reader.hpp"
#include "ops/step_input.hpp"
#include "pipeline/output_packing.hpp"

namespace gpuproc {
namespace {

class Correlate final : public Computation {
 public:
  Correlate(PulseTrain train, CorrelateOptions options)
      : reading_(std::move(train), {.judges = false}),
        train_(reading_.train),
        options_(options),
        gates_(length_of(train_.gates.delays)),
        bound_(train_.gates.delays, train_.code_length) {}

  [[nodiscard]] Layout layout() const override {
    Layout layout{.rows = capped_product(train_.pulse_count, gates_)};
    if (train_.has_pulse_axis) {
      layout.axes.push_back(index_axis("pulse", train_.pulse_count, "pulse", train_.first_pulse()));
      if (train_.epoch) layout.axes.back().attributes["first_pulse_utc"] = *train_.epoch;
    }
    layout.axes.push_back(ranges_axis(train_.gates));
    layout.axes.push_back(index_axis("sample", train_.code_length, "sample of the code"));
    Dataset products{
        .name = "S",
        .type = ElementType::complex64,
        .attributes = {
            {"formula", options_.conjugate ? "S[i, j] = echo[ranges[i] * sr + j] * conj(tx[j])"
                                           : "S[i, j] = echo[ranges[i] * sr + j] * tx[j]"},
            {"conjugated", Index{options_.conjugate ? 1 : 0}},
            {"sr", train_.gates.samples_per_unit},
            {"units", "echo units * tx units"}}};
    for (const Axis& axis : layout.axes) products.axes.push_back(axis.name);
    layout.datasets.push_back(std::move(products));
    return layout;
  }

  /// The products take no longer than writing them.
  [[nodiscard]] Effort effort() const override { return {0}; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    const Run run(*this, tiling, device);
    OutputPacking output;
    products_of({0, tiling.rows}, output);
    return {run.input.bytes(), output.bytes(), run.resident.bytes()};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    const Index rows = Computation::preferred_tiling(device, budget).rows;
    return {rows * step_factor(train_.echo.source(), device), 1};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    return [this, run = std::make_shared<Run>(*this, tiling, device)](Range rows, Index index,
                                                                      std::byte* input) {
      if (index == 0) run->next_pulse = rows.begin / gates_;
      Step step = read(rows, run, input);
      const bool ends = run->next_pulse * gates_ >= rows.end;
      step.steps_in_chunk = index + (ends ? 1 : 2);
      if (!ends) step.results.clear();
      return step;
    };
  }

 private:
  /// The memory and the state of one run.
  struct Run {
    Run(const Correlate& job, Tiling tiling, const Device& device)
        : offsets(input.add<Index>(std::min(tiling.rows, job.gates_))),
          reader(job.reading_,
                 {std::clamp<Index>(tiling.rows / job.gates_, 1, job.train_.pulse_count),
                  job.bound_.samples(std::min(tiling.rows, job.gates_))},
                 device, input, resident) {}

    Packing input;
    Packing resident;
    Field<Index> offsets;
    PulseReader reader;
    Index next_pulse = 0;  ///< The next pulse to read.
    PulseBlock block;      ///< The block that was prepared last.
  };

  Field<Complex64, 2> products_of(Range rows, OutputPacking& output) const {
    return output.result<Complex64>(rows, train_.code_length);
  }

  /// A step takes the chunk's next pulses that have the same gates.
  Step read(Range rows, const std::shared_ptr<Run>& run, std::byte* input) const {
    const Index length = train_.code_length;
    const auto [gates, count] = first_rows_alike(rows, run->next_pulse, gates_);
    const Range pulses =
        shifted({0, count}, std::exchange(run->next_pulse, run->next_pulse + count));
    const auto windows =
        gates.size() == gates_
            ? train_.windows
            : std::make_shared<GateWindows>(
                  std::span(train_.gates.delays).subspan(gates.begin, gates.size()), length);
    const Field<Index> offsets = run->offsets.shaped(gates.size());
    std::ranges::copy(windows->offsets(), offsets.in(input).begin());
    const PulseStore::Fetched fetched =
        run->reader.fetch(pulses, windows->stretches(), false, input);

    OutputPacking output;
    const Field<Complex64, 2> products =
        products_of(rows, output)
            .part(shifted({0, count * gates.size()},
                          pulses.begin * gates_ + gates.begin - rows.begin));
    const auto compute = [=, this](const StepMemory& memory, Stream& stream) {
      launch(stream, CorrelateKernel{.samples = run->block.samples,
                                     .sample_count = windows->samples(),
                                     .codes = run->block.codes.values,
                                     .code_stride = train_.has_one_code ? 0 : length,
                                     .offsets = offsets.in(memory.input),
                                     .products = products.in(memory.output),
                                     .pulses = pulses.size(),
                                     .gates = offsets.size(),
                                     .length = length,
                                     .conjugate = options_.conjugate,
                                     .block = options_.block.value_or(block_for(length))});
    };
    const auto prepare = [=](const StepMemory& memory, Stream& stream) {
      StepQueue queue(memory, stream);
      run->reader.begin(fetched, queue);
      run->block = run->reader.read(pulses, windows->stretches());
    };
    return {.input_bytes = fetched.input_bytes,
            .compute = compute,
            .results = output.blocks(),
            .prepare = prepare};
  }

  Reading reading_;
  const PulseTrain& train_;
  CorrelateOptions options_;
  Index gates_;
  WindowBound bound_;
};

}  // namespace

std::unique_ptr<Computation> make_correlate(PulseTrain train, CorrelateOptions options) {
  return std::make_unique<Correlate>(std::move(train), options);
}

}  // namespace gpuproc
