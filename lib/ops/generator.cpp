#include "ops/generator.hpp"

#include "pipeline/output_packing.hpp"

namespace gpuproc {
namespace {

class Generator final : public Computation {
 public:
  Generator(Layout layout, Generate generate)
      : layout_(std::move(layout)), generate_(std::move(generate)) {}

  [[nodiscard]] Layout layout() const override { return layout_; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    const Index bytes = pack({0, tiling.rows}).bytes();
    return {.input = bytes, .output = bytes};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& device) const override {
    return [this, &device](Range rows, Index /*step*/, std::byte* input) -> Step {
      const OutputPacking packing = pack(rows);
      for (const FinishedBlock& result : packing.blocks()) {
        const Block& block = result.block;
        const Index first = block.entries.begin * block.columns.size();
        const Index size = size_of(layout_.datasets[block.dataset].type);
        device.pool().for_each_piece(block.elements(), 16 * kKiB, [&](Range part) {
          generate_(block.dataset, {first + part.begin, first + part.end},
                    input + result.offset + part.begin * size);
        });
      }
      const auto pass_on = [bytes = packing.bytes()](const StepMemory& memory, Stream& stream) {
        stream.copy(memory.output, memory.input, bytes);
      };
      return {packing.bytes(), pass_on, packing.blocks()};
    };
  }

 private:
  [[nodiscard]] OutputPacking pack(Range rows) const {
    OutputPacking packing;
    for (const Dataset& dataset : layout_.datasets) {
      packing.result(dataset.type, entries_of(dataset, rows), layout_.entry_length(dataset));
    }
    return packing;
  }

  Layout layout_;
  Generate generate_;
};

}  // namespace

std::unique_ptr<Computation> make_generator(Layout layout, Generate generate) {
  return std::make_unique<Generator>(std::move(layout), std::move(generate));
}

}  // namespace gpuproc
