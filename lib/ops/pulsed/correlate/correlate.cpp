#include "ops/pulsed/correlate/correlate.hpp"

#include "core/packing.hpp"
#include "kernels/correlate/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/feed/gate_windows.hpp"

namespace gpuproc {
namespace {

class Correlate final : public Computation {
 public:
  Correlate(PulseTrain train, CorrelateOptions options)
      : train_(std::move(train)),
        options_(options),
        gates_(length_of(train_.gates.delays)),
        bound_(train_.gates.delays, train_.code_length) {}

  [[nodiscard]] Layout layout() const override {
    Layout layout{.rows = capped_product(train_.pulse_count, gates_)};
    if (train_.has_pulse_axis) {
      layout.axes.push_back(index_axis("pulse", train_.pulse_count, "pulse", train_.first_pulse));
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

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    const Index pulses = std::min(train_.pulse_count, divide_up(tiling.rows - 1, gates_) + 1);
    const Index per_pulse = bound_.samples(std::min(tiling.rows, gates_)) + train_.code_length;
    return {.input = InputFields(tiling.rows, capped_product(pulses, per_pulse)).packing.bytes(),
            .output =
                capped_product(tiling.rows, train_.code_length * size_of(ElementType::complex64))};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& device) const override {
    return [this, &device](Range rows, Index /*step*/, std::byte* input) {
      return read(rows, input, device.pool());
    };
  }

 private:
  struct InputFields {
    InputFields(Index rows, Index sample_count)
        : origins(packing.add<RowOrigin>(rows)), samples(packing.add<Complex64>(sample_count)) {}
    Packing packing;
    Field<RowOrigin> origins;
    Field<Complex64> samples;
  };

  /// One pulse's part of a chunk: its code, then its gates' windows, from sample `first` on.
  struct PulsePart {
    Index pulse;
    Range gates;
    std::shared_ptr<const GateWindows> windows;
    Index first;

    [[nodiscard]] Index end(Index code_length) const {
      return first + code_length + windows->samples();
    }
  };

  [[nodiscard]] std::vector<PulsePart> parts_of(Range rows) const {
    std::vector<PulsePart> parts;
    for (Index pulse = rows.begin / gates_; pulse * gates_ < rows.end; ++pulse) {
      PulsePart part{
          pulse, intersect({0, gates_}, {rows.begin - pulse * gates_, rows.end - pulse * gates_}),
          nullptr, parts.empty() ? 0 : parts.back().end(train_.code_length)};
      const auto delays =
          std::span(train_.gates.delays).subspan(part.gates.begin, part.gates.size());
      part.windows = !parts.empty() && parts.back().gates == part.gates
                         ? parts.back().windows
                         : std::make_shared<GateWindows>(delays, train_.code_length);
      parts.push_back(std::move(part));
    }
    return parts;
  }

  Step read(Range rows, std::byte* input, ThreadPool& pool) const {
    const Index length = train_.code_length;
    const std::vector<PulsePart> parts = parts_of(rows);
    const InputFields fields(rows.size(), parts.back().end(length));
    pool.for_each(length_of(parts), [&](Index i) {
      const PulsePart& part = parts[i];
      Complex64* code = fields.samples.in(input) + part.first;
      const Index tx_start = train_.tx_start(part.pulse);
      read_flat(*train_.tx, {tx_start, tx_start + length}, code);
      part.windows->read(*train_.echo, train_.echo_start(part.pulse), code + length);
      RowOrigin* origin =
          fields.origins.in(input) + (part.pulse * gates_ + part.gates.begin - rows.begin);
      for (const Index offset : part.windows->offsets()) {
        *origin++ = {.echo = part.first + length + offset, .tx = part.first};
      }
    });
    const auto compute = [this, fields, rows, length](const StepMemory& memory, Stream& stream) {
      launch(stream, CorrelateKernel{.samples = fields.samples.in(memory.input),
                                     .origins = fields.origins.in(memory.input),
                                     .products = Field<Complex64>().in(memory.output),
                                     .rows = rows.size(),
                                     .length = length,
                                     .conjugate = options_.conjugate,
                                     .block = options_.block.value_or(block_for(length))});
    };
    return {fields.packing.bytes(), compute, {{Block{0, rows, {0, length}}}}};
  }

  PulseTrain train_;
  CorrelateOptions options_;
  Index gates_;
  WindowBound bound_;
};

}  // namespace

std::unique_ptr<Computation> make_correlate(PulseTrain train, CorrelateOptions options) {
  return std::make_unique<Correlate>(std::move(train), options);
}

}  // namespace gpuproc
