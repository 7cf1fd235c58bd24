#include "ops/pulsed/periods/by_channel.hpp"

#include "core/log.hpp"

namespace gpuproc {
namespace {

/// The depth of a tiling is the memory, in KiB, for which the parts make their own plans.
class ByChannel final : public Computation {
 public:
  explicit ByChannel(std::vector<ChannelStack> stacks) : stacks_(std::move(stacks)) {
    const Layout first = stacks_.front().parts.front()->layout();
    const std::string& outer = first.datasets.front().axes.front();
    const bool has_outer = outer == "time" || outer == "pulse";
    layout_ = {
        .rows = has_outer ? first.axis(outer).size : 1,
        .axes = first.axes,
        .attributes = first.attributes,
        .later_pass_bytes = capped_product(first.later_pass_bytes, stacks_.front().axis.size)};
    for (const ChannelStack& stack : stacks_) add_datasets(stack, has_outer);
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  [[nodiscard]] Effort effort() const override {
    Effort all{0};
    for (const ChannelStack& stack : stacks_) {
      const Effort one = stack.parts.front()->effort();
      all = {all.core_seconds + one.core_seconds * static_cast<double>(stack.parts.size()),
             std::max(all.library_seconds, one.library_seconds)};
    }
    return all;
  }

  [[nodiscard]] Index depth() const override { return kHuge / kKiB; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    Footprint most;
    for (const Plan& plan : plans_for(tiling, device)) {
      most = {std::max(most.input, plan.footprint.input),
              std::max(most.output, plan.footprint.output),
              std::max(most.resident, plan.footprint.resident)};
    }
    return most;
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    const Index rows = stacks_.front().parts.front()->preferred_tiling(device, budget).rows;
    return {std::max<Index>(1, rows / mappings_.front().rows), std::max<Index>(1, budget / kKiB)};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    const auto turn = std::make_shared<Turn>(Turn{plans_for(tiling, device)});
    // Whatever a part needs of the device is asked for now, while a smaller plan can still be made.
    // Each step in flight may be another part's, with FFT plans of its own.
    for (std::size_t i = 0; i < stacks_.size(); ++i) {
      std::array<StepReader, kSlots> runs;
      for (StepReader& run : runs)
        run = stacks_[i].parts.front()->start(turn->plans[i].tiling, device);
    }
    return [this, turn, &device](Range rows, Index index, std::byte* input) {
      if (index == 0) *turn = {std::move(turn->plans)};
      Step step = read(rows, *turn, device, input);
      const bool ends = turn->stack == length_of(stacks_);
      const Index parts = ends ? 0 : length_of(stacks_[turn->stack].parts) - turn->part;
      step.steps_in_chunk = index + 1 + parts * step.steps_in_chunk;
      return step;
    };
  }

  [[nodiscard]] Attributes summary() const override {
    Attributes facts = stacks_.front().parts.front()->summary();
    facts["channels"] = stacks_.front().axis.size;
    return facts;
  }

 private:
  /// How the results of a stack's parts lie in the output.
  struct Mapping {
    struct Place {
      Index dataset;  ///< Negative if it is not kept.
      Index entries;  ///< The entries that one part has in one row of the output.
      Index entry_length;
      Index layers;
      Index value_bytes;
    };
    Index rows;  ///< The rows that one part has in one row of the output.
    std::vector<Place> places;
  };

  /// What is read next.
  struct Turn {
    std::vector<Plan> plans;
    Index stack = 0;
    Index part = 0;
    Index chunk = 0;
    Index step = 0;
    std::shared_ptr<StepReader> reader;
  };

  void add_datasets(const ChannelStack& stack, bool has_outer) {
    const Layout own = stack.parts.front()->layout();
    layout_.axes.push_back(stack.axis);
    Mapping& mapping = mappings_.emplace_back(Mapping{own.rows / layout_.rows});
    for (Dataset dataset : own.datasets) {
      const auto kept = stack.kept.find(dataset.name);
      const bool is_kept = stack.kept.empty() || kept != stack.kept.end();
      const Index entries = mapping.rows / dataset.rows_per_entry;
      mapping.places.push_back({is_kept ? length_of(layout_.datasets) : -1, entries,
                                element_count(own.shape(dataset)) / layout_.rows / entries,
                                dataset.layers, size_of(dataset.type)});
      if (!is_kept) continue;
      if (kept != stack.kept.end())
        std::tie(dataset.name, dataset.attributes["long_name"]) = kept->second;
      dataset.axes.insert(dataset.axes.begin() + (has_outer ? 1 : 0), stack.axis.name);
      dataset.rows_per_entry = dataset.layers = 1;
      layout_.datasets.push_back(std::move(dataset));
    }
  }

  [[nodiscard]] std::vector<Plan> plans_for(Tiling tiling, Device& device) const {
    std::vector<Plan> plans;
    for (std::size_t i = 0; i < stacks_.size(); ++i) {
      const Computation& part = *stacks_[i].parts[stacks_[i].largest];
      const FootprintOf bytes = [&](Tiling own) { return part.footprint(own, device); };
      const Index budget = std::max(tiling.depth * kKiB, minimum_budget(bytes));
      plans.push_back(make_plan({.rows = {0, tiling.rows * mappings_[i].rows},
                                 .depth = part.depth(),
                                 .preferred = part.preferred_tiling(device, budget),
                                 .budget = budget},
                                bytes));
    }
    return plans;
  }

  /// Reads a step of the part whose turn it is, and moves the turn on.
  Step read(Range rows, Turn& turn, Device& device, std::byte* input) const {
    const ChannelStack& stack = stacks_[turn.stack];
    const Mapping& mapping = mappings_[turn.stack];
    const Tiling tiling = turn.plans[turn.stack].tiling;
    if (turn.chunk == 0 && turn.step == 0) {
      device.make_current();
      turn.reader = std::make_shared<StepReader>(stack.parts[turn.part]->start(tiling, device));
    }
    const Range own{rows.begin * mapping.rows, rows.end * mapping.rows};
    Step step = (*turn.reader)(piece(own, tiling.rows, turn.chunk), turn.step, input);
    // The part's run must outlive its steps.
    step.compute = [compute = std::move(step.compute), reader = turn.reader](
                       const StepMemory& memory, Stream& stream) { compute(memory, stream); };
    for (const FinishedBlock& result : std::exchange(step.results, {}))
      place(result, mapping.places[result.block.dataset], turn.part, step.results);

    if (++turn.step < step.steps_in_chunk) return step;
    turn.step = 0;
    if (++turn.chunk < divide_up(own.size(), tiling.rows)) return step;
    turn.chunk = 0;
    if (++turn.part < length_of(stack.parts)) return step;
    turn.part = 0;
    ++turn.stack;
    return step;
  }

  /// Appends the blocks of the output that a part's `result` holds. It has whole entries.
  void place(const FinishedBlock& result, const Mapping::Place& to, Index part,
             std::vector<FinishedBlock>& blocks) const {
    if (to.dataset < 0 || result.block.elements() == 0) return;
    const Shape shape{to.layers, layout_.rows, to.entries};
    for_each_box(shape, result.block.entries, [&](const Box& box, Index before) {
      const Index index = part * to.layers + box.start[0];
      const Range columns = shifted({0, box.count[2] * to.entry_length},
                                    (index * to.entries + box.start[2]) * to.entry_length);
      blocks.push_back({{to.dataset, shifted({0, box.count[1]}, box.start[1]), columns},
                        result.offset + before * to.entry_length * to.value_bytes});
    });
  }

  std::vector<ChannelStack> stacks_;
  std::vector<Mapping> mappings_;
  Layout layout_;
};

/// The parts after the first would only repeat what that says.
void add_part(const PulseTrain& train, const MakePart& make, ChannelStack& stack) {
  const log::Scope scope(stack.parts.empty() && stack.axis.name == "channel" ? log::listener()
                                                                             : nullptr);
  stack.parts.push_back(make(train));
}

}  // namespace

Axis channel_axis(const PulseTrain& train) {
  const bool are_beams = train.channels.front().terms.size() > 1;
  return {.name = "channel",
          .size = train.channel_count(),
          .type = ElementType::int64,
          .value = [channels = train.channels](
                       Index i) { return static_cast<double>(channels[i].number); },
          .attributes = {{"long_name", are_beams ? "beam" : "receiver"}}};
}

Axis pair_axis(const PulseTrain& train) {
  const Index count = train.channel_count();
  if (count < 2) {
    throw UsageError(About{"cross"},
                     "--cross needs two channels or more; see --axes and --channels");
  }
  return index_axis("pair", count * (count - 1) / 2, "pair of channels");
}

ChannelStack each_pair(const PulseTrain& train, const MakePart& make) {
  ChannelStack stack{pair_axis(train)};
  Index widest = 0;
  for (Index first = 0; first < train.channel_count(); ++first) {
    for (Index second = first + 1; second < train.channel_count(); ++second) {
      const PulseTrain pair = train.with_channels({train.channels[first], train.channels[second]});
      if (pair.echo.channels().size() > widest) stack.largest = length_of(stack.parts);
      widest = std::max(widest, pair.echo.channels().size());
      add_part(pair, make, stack);
    }
  }
  return stack;
}

std::unique_ptr<Computation> by_channel(const PulseTrain& train, const MakePart& make,
                                        ChannelStack pairs) {
  if (train.channel_count() == 1) return make(train);
  std::vector<ChannelStack> stacks;
  stacks.push_back({channel_axis(train)});
  for (Index channel = 0; channel < train.channel_count(); ++channel)
    add_part(train.only(channel), make, stacks.front());
  if (!pairs.parts.empty()) stacks.push_back(std::move(pairs));
  return std::make_unique<ByChannel>(std::move(stacks));
}

Pass pair_names() {
  const auto add = [](PassContext& job) {
    const std::vector<double> numbers = read_all<double>(*job.output().open("channel"));
    std::array<std::vector<Index>, 2> sides;
    for (auto first = numbers.begin(); first != numbers.end(); ++first) {
      for (auto second = first + 1; second != numbers.end(); ++second) {
        sides[0].push_back(static_cast<Index>(*first));
        sides[1].push_back(static_cast<Index>(*second));
      }
    }
    const Range pairs{0, length_of(sides[0])};
    Layout layout{.axes = {{"pair", pairs.size()}}};
    for (const std::string side : {"first", "second"}) {
      layout.datasets.push_back(
          {side, ElementType::int64, {"pair"}, {{"long_name", "the pair's " + side + " channel"}}});
    }
    const std::unique_ptr<Sink> sink = job.output().add(layout);
    for (const Index side : {0, 1})
      sink->write({side, {0, 1}, pairs}, reinterpret_cast<const std::byte*>(sides[side].data()));
    sink->close();
    return Attributes();
  };
  return {.name = "name pairs", .run = add};
}

}  // namespace gpuproc
