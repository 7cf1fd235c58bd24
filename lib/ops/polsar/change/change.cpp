#include "ops/polsar/change/change.hpp"

#include <cmath>
#include <cstring>

#include "core/packing.hpp"
#include "kernels/change/kernel.hpp"
#include "kernels/covariance/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/matrices/wishart.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kFloat = sizeof(float);
constexpr Index kMaps = 4;

/// One date's matrices as dense planes, and then its shares of the looks.
std::unique_ptr<Computation> make_date(const Scene& scene, const Averaging& averaging) {
  const int elements = elements_of(averaging.kind);
  MatrixProducts outputs{.needs_shares = averaging.averages()};
  for (int e = 0; e < elements + (outputs.needs_shares ? 1 : 0); ++e) {
    outputs.datasets.push_back({std::to_string(e), ElementType::float32, {"row", "column"}});
  }
  outputs.launch = [elements, shares = outputs.needs_shares](
                       const Pixels& matrices, Index count, std::byte* output,
                       const std::vector<Index>& offsets, Stream& stream) {
    const Index pitch = round_up(offsets[1], 128) / kFloat;
    launch(stream, StoreKernel{matrices, count, Field<float>().in(output), false,
                               dense_planes(elements, pitch)});
    if (shares) {
      stream.copy(output + offsets[elements], matrices.data + matrices.placement.offset[elements],
                  count * kFloat);
    }
  };
  return make_averaging(scene, averaging, std::move(outputs));
}

/// ChangeKernel's three tables, one after another.
struct Tables {
  std::vector<float> values;
  float tail_scale = 0;
};

Tables make_tables(MatrixKind kind, Index dates, const ChangeTest& test) {
  const double looks = test.looks;
  Tables tables{std::vector<float>(2 * (dates + 1), HUGE_VALF)};
  for (Index length = 2; length <= dates; ++length) {
    const auto count = static_cast<double>(length);
    const EqualityTest all(kind, {{count, looks}});
    const EqualityTest last(kind, {{1, (count - 1) * looks}, {1, looks}});
    tables.values[length] = static_cast<float>(all.critical(test.significance) / looks);
    tables.values[dates + 1 + length] =
        static_cast<float>(last.critical(test.significance) / looks);
  }
  const EqualityTest overall(kind, {{static_cast<double>(dates), looks}});
  const double step = std::sqrt(overall.critical(1e-37) / looks) / (kTailEntries - 1);
  for (int i = 0; i < kTailEntries; ++i) {
    const double p = overall.p_value(std::pow(i * step, 2) * looks);
    tables.values.push_back(static_cast<float>(std::log(std::max(p, 1e-38))));
  }
  tables.tail_scale = static_cast<float>(1 / step);
  return tables;
}

/// A chunk takes each date's steps in turn, which leave its matrices in a stack on the device.
class ChangeComputation final : public Computation {
 public:
  ChangeComputation(const std::vector<Scene>& scenes, const Averaging& averaging,
                    const ChangeTest& test)
      : averaging_(averaging),
        test_(test),
        count_(length_of(scenes)),
        tables_(make_tables(averaging.kind, count_, test)) {
    for (const Scene& scene : scenes) dates_.push_back(make_date(scene, averaging));
    make_layout();
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    const Scratch scratch = scratch_for(tiling, device);
    const Index flags = test_.as_planes ? count_ - 1 : packed_bytes();
    const Index pitch = pitch_for(tiling.rows);
    return {std::max(scratch.date.input, table_bytes()),
            capped_product(pitch, kMaps * kFloat + flags), scratch.bytes};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    const Index of_one = dates_.front()->preferred_tiling(device, budget).rows;
    const Index rows = largest_fitting(of_one, [&](Index count) {
      return dates_.front()->footprint({count, 1}, device).output <= 128 * kMiB / count_;
    });
    return {std::max<Index>(rows, 1), 1};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    std::vector<StepReader> readers(count_);
    for (Index i = 0; i < count_; ++i) readers[i] = dates_[i]->start(tiling, device);
    // The first step of each chunk brings the tables, and the last one tests.
    return [this, readers, scratch = scratch_for(tiling, device), each = Index{1}](
               Range rows, Index step, std::byte* input) mutable -> Step {
      if (step == 0) {
        std::memcpy(input, tables_.values.data(), table_bytes());
        const auto keep = [this](const StepMemory& memory, Stream& stream) {
          stream.copy(memory.resident, memory.input, table_bytes());
        };
        return {table_bytes(), keep, {}, 1 + count_};
      }
      const Index date = step == 1 ? 0 : (step - 1) / each;
      const Step own = readers[date](rows, step == 1 ? 0 : (step - 1) % each, input);
      each = own.steps_in_chunk;
      const bool last = step == count_ * each;
      const auto compute = [=, this, average = own.compute](const StepMemory& memory,
                                                            Stream& stream) {
        average({memory.input, memory.resident + scratch.stack + date * scratch.date.output,
                 memory.resident + scratch.rings + date * scratch.date.resident},
                stream);
        if (last) launch(stream, kernel_for(rows, scratch, memory));
      };
      return {own.input_bytes, compute, last ? results(rows) : std::vector<FinishedBlock>(),
              1 + count_ * each};
    };
  }

  [[nodiscard]] Attributes summary() const override {
    return {{"matrix", to_string(averaging_.kind)}, {"looks", test_.looks}, {"dates", count_}};
  }

 private:
  /// Offsets in the resident memory, which starts with the tables.
  struct Scratch {
    Footprint date;
    Index stack = 0;
    Index rings = 0;
    Index flags = 0;
    Index bytes = 0;
  };

  [[nodiscard]] Index table_bytes() const { return length_of(tables_.values) * kFloat; }
  [[nodiscard]] Index packed_bytes() const { return divide_up(count_ - 1, kFlagsInByte); }
  /// The pixels from one plane to the next, in the stack and in the output.
  [[nodiscard]] Index pitch_for(Index rows) const {
    return round_up(capped_product(rows, columns_), 32);
  }

  [[nodiscard]] Scratch scratch_for(Tiling tiling, Device& device) const {
    Scratch scratch;
    for (const auto& date : dates_) {
      const Footprint own = date->footprint(tiling, device);
      // An odd number of cache lines, so that the dates do not all fall in one cache set.
      scratch.date = {std::max(scratch.date.input, own.input), round_up(own.output, 128) | 128,
                      std::max(scratch.date.resident, round_up(own.resident, 128))};
    }
    Packing packing;
    packing.add<std::byte>(table_bytes());
    scratch.stack = packing.add<std::byte>(capped_product(count_, scratch.date.output)).offset;
    scratch.rings = packing.add<std::byte>(capped_product(count_, scratch.date.resident)).offset;
    scratch.flags =
        packing.add<std::byte>(capped_product(test_.as_planes ? 0 : count_, pitch_for(tiling.rows)))
            .offset;
    scratch.bytes = packing.bytes();
    return scratch;
  }

  [[nodiscard]] ChangeKernel kernel_for(Range rows, const Scratch& scratch,
                                        const StepMemory& memory) const {
    const Index pitch = pitch_for(rows.size());
    const float* tables = Field<float>().in(memory.resident);
    float* maps = Field<float>().in(memory.output);
    std::uint8_t* flags = Field<std::uint8_t>{kMaps * pitch * kFloat}.in(memory.output);
    const double order = least_looks(averaging_.kind);
    const double lost =
        (2 * order * order - 1) / (6 * order) * (1 + 1 / static_cast<double>(count_));
    return {
        .stack = Field<float>{scratch.stack}.in(memory.resident),
        .date_pitch = scratch.date.output / kFloat,
        .plane_pitch = pitch,
        .kind = averaging_.kind,
        .dates = static_cast<int>(count_),
        .size = {rows.size(), columns_},
        .has_shares = averaging_.averages(),
        .least_share = static_cast<float>(order / test_.looks * 0.999),
        .lost_share = static_cast<float>(lost / test_.looks),
        .all_differ = tables,
        .last_differs = tables + count_ + 1,
        .tail = tables + 2 * (count_ + 1),
        .tail_scale = tables_.tail_scale,
        .p_value = maps,
        .first_change = maps + pitch,
        .last_change = maps + 2 * pitch,
        .change_count = maps + 3 * pitch,
        .changed = test_.as_planes ? flags : Field<std::uint8_t>{scratch.flags}.in(memory.resident),
        .changed_pitch = pitch,
        .packed = test_.as_planes ? nullptr : flags};
  }

  [[nodiscard]] std::vector<FinishedBlock> results(Range rows) const {
    std::vector<FinishedBlock> blocks;
    Index offset = 0;
    for (const Dataset& dataset : layout_.datasets) {
      blocks.push_back({{length_of(blocks), rows, {0, layout_.entry_length(dataset)}}, offset});
      offset += pitch_for(rows.size()) * size_of(dataset.type);
    }
    return blocks;
  }

  void make_layout() {
    layout_ = dates_.front()->layout();
    columns_ = layout_.axis("column").size;
    layout_.attributes["looks"] = test_.looks;
    layout_.attributes["dates"] = count_;
    Dataset model = layout_.datasets.front();
    model.attributes["looks"] = test_.looks;
    layout_.datasets.clear();
    const auto add = [&](const std::string& name, const std::string& meaning) -> Dataset& {
      Dataset& dataset = layout_.datasets.emplace_back(model);
      dataset.name = name;
      dataset.attributes["long_name"] = meaning;
      return dataset;
    };
    add("p_value", "the chance of such differences if all dates are equal");
    add("first_change", "the first date, from 0, that differs from the one before it; 0 for none");
    add("last_change", "the last date, from 0, that differs from the one before it; 0 for none");
    add("change_count", "the number of changes");
    model.type = ElementType::uint8;
    model.attributes["no_data"] = Index{kUnknownChange};
    for (Index date = 1; test_.as_planes && date < count_; ++date) {
      add(fmt::format("changed_{}", date),
          fmt::format("1 if date {} differs from the one before it", date));
    }
    if (test_.as_planes) return;
    layout_.axes.push_back({"byte", packed_bytes()});
    add("changed_bits", "bit i of byte j is interval 7 j + i of /changed").axes = {"row", "byte",
                                                                                   "column"};
    layout_.later_pass_bytes = capped_product(count_ - 1, layout_.rows * columns_);
  }

  Averaging averaging_;
  ChangeTest test_;
  Index count_;
  Tables tables_;
  std::vector<std::unique_ptr<Computation>> dates_;
  Index columns_ = 0;
  Layout layout_;
};

}  // namespace

std::unique_ptr<Computation> make_change(const std::vector<Scene>& dates,
                                         const Averaging& averaging, const ChangeTest& test) {
  if (const int least = least_looks(averaging.kind); test.looks < least) {
    throw UsageError(
        About{"looks"},
        "change needs matrices of full rank, which for {} takes {} looks, and these have "
        "{}; add --looks 2x2 or --boxcar 3",
        to_string(averaging.kind), least, test.looks);
  }
  return std::make_unique<ChangeComputation>(dates, averaging, test);
}

void add_changed(PassContext& job) {
  WrittenOutput& output = job.output();
  const SourcePtr packed = output.open("changed_bits");
  const Extent size{packed->shape()[0], packed->shape()[2]};
  const auto intervals =
      static_cast<Index>(number_in(output.attributes("/"), "dates").value_or(1)) - 1;
  Attributes attributes = output.attributes("changed_bits");
  attributes["long_name"] = "1 if the date that ends the interval differs from the one before it";
  const std::unique_ptr<Sink> sink = output.add(
      {.rows = intervals,
       .axes = {index_axis("interval", intervals, "date that ends the interval", 1),
                {"row", size.rows},
                {"column", size.columns}},
       .datasets = {{"changed", ElementType::uint8, {"interval", "row", "column"}, attributes}}});
  const Index rows_at_once = divide_up(std::min(kMiB, job.max_memory() / 2), size.columns);
  std::vector<std::uint8_t> bytes;
  std::vector<std::uint8_t> flags;
  for (Index byte = 0; byte < packed->shape()[1]; ++byte) {
    for (Index slab = 0; slab < divide_up(size.rows, rows_at_once); ++slab) {
      job.check_stop();
      const Range rows = piece({0, size.rows}, rows_at_once, slab);
      bytes.resize(rows.size() * size.columns);
      flags.resize(bytes.size());
      read_box(*packed, {{rows.begin, byte, 0}, {rows.size(), 1, size.columns}}, bytes.data());
      const Range held = piece({0, intervals}, kFlagsInByte, byte);
      for (Index bit = 0; bit < held.size(); ++bit) {
        std::ranges::transform(bytes, flags.begin(),
                               [mask = std::uint8_t(1 << bit)](std::uint8_t bits) {
                                 const std::uint8_t flag = (bits & mask) != 0 ? 1 : 0;
                                 return bits == kUnknownChange ? bits : flag;
                               });
        sink->write({0,
                     {held.begin + bit, held.begin + bit + 1},
                     {rows.begin * size.columns, rows.end * size.columns}},
                    reinterpret_cast<const std::byte*>(flags.data()));
      }
    }
  }
  sink->close();
}

}  // namespace gpuproc::polsar
