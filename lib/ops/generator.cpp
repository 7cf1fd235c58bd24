#include "ops/generator.hpp"

#include "core/packing.hpp"

namespace gpuproc {
namespace {

class Generator final : public Computation {
 public:
  Generator(Layout layout, Generate generate)
      : layout_(std::move(layout)), generate_(std::move(generate)) {}

  [[nodiscard]] Layout layout() const override { return layout_; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    Packing packing;
    static_cast<void>(pack({0, tiling.rows}, packing));
    return {.input = packing.bytes(), .output = packing.bytes()};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& device) const override {
    return [this, &device](Range rows, Index /*step*/, std::byte* input) -> Step {
      Packing packing;
      std::vector<FinishedBlock> results = pack(rows, packing);
      for (const FinishedBlock& result : results) {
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
      return {packing.bytes(), pass_on, std::move(results)};
    };
  }

 private:
  std::vector<FinishedBlock> pack(Range rows, Packing& packing) const {
    std::vector<FinishedBlock> results;
    for (const Dataset& dataset : layout_.datasets) {
      const Block block{
          length_of(results), entries_of(dataset, rows), {0, layout_.entry_length(dataset)}};
      const Index bytes =
          capped_product(block.entries.size(), block.columns.size() * size_of(dataset.type));
      results.push_back({block, packing.add<std::byte>(bytes).offset});
    }
    return results;
  }

  Layout layout_;
  Generate generate_;
};

}  // namespace

std::unique_ptr<Computation> make_generator(Layout layout, Generate generate) {
  return std::make_unique<Generator>(std::move(layout), std::move(generate));
}

}  // namespace gpuproc
