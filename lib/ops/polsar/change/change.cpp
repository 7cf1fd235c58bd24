#include "ops/polsar/change/change.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "core/packing.hpp"
#include "kernels/change/kernel.hpp"
#include "kernels/covariance/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/matrices/wishart.hpp"
#include "ops/polsar/series/date_labels.hpp"
#include "pipeline/output_packing.hpp"

namespace gpuproc::polsar {
namespace {

/// One date's matrices as dense planes, and then its shares of the looks.
std::unique_ptr<Computation> make_date(const Scene& scene, const Averaging& averaging) {
  const int elements = elements_of(averaging.kind);
  MatrixProducts outputs{.needs_shares = averaging.averages()};
  for (int e = 0; e < elements + (outputs.needs_shares ? 1 : 0); ++e) {
    outputs.datasets.push_back({std::to_string(e), ElementType::float32, {"row", "column"}});
  }
  outputs.launch = [elements, shares = outputs.needs_shares](const Pixels& matrices, Index count,
                                                             const std::vector<PixelField>& fields,
                                                             std::byte* output, Stream& stream) {
    launch(stream, StoreKernel{matrices, count, fields.front().in(output), false,
                               place_planes(std::span(fields).first(elements))});
    if (shares) {
      const View<float, 2> plane = fields[elements].in(output);
      stream.copy(plane.data, matrices.data + matrices.placement.offset[elements], plane.bytes());
    }
  };
  return make_averaging(scene, averaging, std::move(outputs));
}

/// ChangeKernel's tables, as they lie in the host's copy, the input and the resident memory.
struct Tables {
  Tables(MatrixKind kind, Index dates, const ChangeTest& test);

  Field<float> all_differ;
  Field<float> last_differs;
  Field<float> tail;
  Field<float> tail_start;
  Field<float> tail_scale;
  std::vector<std::byte> bytes;

 private:
  void fill_tail(const EqualityTest& test, double looks, Index dates, Index entries);
};

void Tables::fill_tail(const EqualityTest& test, double looks, Index dates, Index entries) {
  // The root is nearly normal, and p is 1 up to six standard deviations below its mean.
  const double below = std::sqrt(test.mean()) - 3 * std::sqrt(test.variance() / test.mean());
  const double start = std::max(below, 0.0) / std::sqrt(looks);
  const double step =
      (std::sqrt(test.critical(1e-37) / looks) - start) / static_cast<double>(entries - 1);
  for (Index i = 0; i < entries; ++i) {
    const double p = test.p_value(std::pow(start + static_cast<double>(i) * step, 2) * looks);
    tail.in(bytes.data())[dates * kShortTailEntries + i] =
        static_cast<float>(std::log(std::max(p, 1e-38)));
  }
  tail_start.in(bytes.data())[dates] = static_cast<float>(start);
  tail_scale.in(bytes.data())[dates] = static_cast<float>(1 / step);
}

Tables::Tables(MatrixKind kind, Index dates, const ChangeTest& test) {
  Packing packing;
  all_differ = packing.add<float>(dates + 1);
  last_differs = packing.add<float>(dates + 1);
  tail = packing.add<float>(dates * kShortTailEntries + kTailEntries);
  tail_start = packing.add<float>(dates + 1);
  tail_scale = packing.add<float>(dates + 1);
  bytes.resize(packing.bytes());
  const double looks = test.looks;
  for (Index length = 0; length <= dates; ++length) {
    const auto critical = [&](const std::vector<EqualityTest::Groups>& groups) {
      if (length < 2) return HUGE_VALF;
      return static_cast<float>(EqualityTest(kind, groups).critical(test.significance) / looks);
    };
    const auto count = static_cast<double>(length);
    all_differ.in(bytes.data())[length] = critical({{count, looks}});
    last_differs.in(bytes.data())[length] = critical({{1, (count - 1) * looks}, {1, looks}});
    if (length < 2) continue;
    fill_tail({kind, {{count, looks}}}, looks, length,
              length == dates ? kTailEntries : kShortTailEntries);
  }
}

/// A chunk takes each date's steps in turn, which leave its matrices in a stack on the device.
/// A relative variance is averaged as one more date would be.
class ChangeComputation final : public Computation {
 public:
  ChangeComputation(const std::vector<Scene>& scenes, const Averaging& averaging,
                    const ChangeTest& test)
      : averaging_(averaging),
        test_(test),
        count_(length_of(scenes)),
        tables_(averaging.kind, count_, test) {
    for (const Scene& scene : scenes) dates_.push_back(make_date(scene, averaging));
    if (test.relative_variance) {
      Averaging of_variance = averaging;
      of_variance.kind = MatrixKind::diagonal1;
      const StoredMatrices image{of_variance.kind, MatrixFormat::planes, {test.relative_variance}};
      dates_.push_back(make_date({.matrices = image}, of_variance));
    }
    make_layout();
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& device) const override {
    const Scratch scratch = scratch_for(tiling, device);
    return {std::max(scratch.input_bytes, table_bytes()),
            results_for({0, tiling.rows}).packing.bytes(), scratch.bytes};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    const Index of_one = dates_.front()->preferred_tiling(device, budget).rows;
    const Index rows = largest_fitting(of_one, [&](Index count) {
      return dates_.front()->footprint({count, 1}, device).output <= 128 * kMiB / count_;
    });
    return {std::max<Index>(rows, 1), 1};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    std::vector<StepReader> readers(dates_.size());
    for (std::size_t i = 0; i < readers.size(); ++i) readers[i] = dates_[i]->start(tiling, device);
    // The first step of each chunk brings the tables, and the last one tests.
    return [this, readers, scratch = scratch_for(tiling, device), each = Index{1}](
               Range rows, Index step, std::byte* input) mutable -> Step {
      if (step == 0) {
        std::ranges::copy(tables_.bytes, input);
        const auto keep = [this, room = scratch.tables](const StepMemory& memory, Stream& stream) {
          stream.copy(room.in(memory.resident).data, memory.input, table_bytes());
        };
        return {table_bytes(), keep, {}, 1 + layers()};
      }
      const Index date = step == 1 ? 0 : (step - 1) / each;
      const Step own = readers[date](rows, step == 1 ? 0 : (step - 1) % each, input);
      each = own.steps_in_chunk;
      const bool last = step == layers() * each;
      const auto compute = [=, this, average = own.compute](const StepMemory& memory,
                                                            Stream& stream) {
        average({memory.input, scratch.stack.in(memory.resident)[date],
                 scratch.rings.in(memory.resident)[date]},
                stream);
        if (last) launch(stream, kernel_for(rows, scratch, memory));
      };
      return {own.input_bytes, compute,
              last ? results_for(rows).packing.blocks() : std::vector<FinishedBlock>(),
              1 + layers() * each};
    };
  }

  [[nodiscard]] Attributes summary() const override {
    Attributes facts{{"matrix", to_string(averaging_.kind)},
                     {"looks", test_.looks},
                     {"equivalent_looks", test_.looks},
                     {"dates", count_}};
    record_dates(facts, test_.dates);
    return facts;
  }

 private:
  /// The resident memory.
  struct Scratch {
    Field<std::byte> tables;
    Field<std::byte, 2> stack;     ///< Each date's output buffer.
    Field<std::byte, 2> rings;     ///< Each date's own resident memory.
    Field<std::uint8_t, 2> flags;  ///< (interval, pixel), unless they are results.
    Index bytes = 0;
    Index input_bytes = 0;  ///< The most that a date's step reads.
  };

  struct Results {
    OutputPacking packing;
    std::array<Field<float, 2>, 4> maps;
    std::vector<Field<std::uint8_t, 2>> flags;  ///< One for each interval, or else their bits.
  };

  [[nodiscard]] Index layers() const { return length_of(dates_); }
  [[nodiscard]] Index table_bytes() const { return length_of(tables_.bytes); }
  [[nodiscard]] Index packed_bytes() const { return divide_up(count_ - 1, kFlagsInByte); }

  [[nodiscard]] Scratch scratch_for(Tiling tiling, Device& device) const {
    Footprint most;
    for (const auto& date : dates_) {
      const Footprint own = date->footprint(tiling, device);
      most = {std::max(most.input, own.input), std::max(most.output, own.output),
              std::max(most.resident, own.resident)};
    }
    Packing packing;
    Scratch scratch{.input_bytes = most.input};
    scratch.tables = packing.add<std::byte>(table_bytes());
    // An odd number of cache lines, so that the dates do not all fall in one cache set.
    scratch.stack = packing.add<std::byte>(layers(), round_up(most.output, 128) | 128);
    scratch.rings = packing.add<std::byte>(layers(), round_up(most.resident, 128));
    scratch.flags = packing.add<std::uint8_t>(test_.as_planes ? 0 : count_ - 1,
                                              round_up(capped_product(tiling.rows, columns_), 32));
    scratch.bytes = packing.bytes();
    return scratch;
  }

  [[nodiscard]] Results results_for(Range rows) const {
    Results results;
    for (Field<float, 2>& map : results.maps) map = results.packing.result<float>(rows, columns_);
    for (Index i = 0; i < (test_.as_planes ? count_ - 1 : 1); ++i) {
      results.flags.push_back(results.packing.result<std::uint8_t>(
          rows, capped_product(columns_, test_.as_planes ? 1 : packed_bytes())));
    }
    return results;
  }

  [[nodiscard]] ChangeKernel kernel_for(Range rows, const Scratch& scratch,
                                        const StepMemory& memory) const {
    const std::vector<PixelField> planes = MatrixResults(date_layout_, rows).fields;
    const View<std::byte, 2> stack = scratch.stack.in(memory.resident);
    const std::byte* tables = scratch.tables.in(memory.resident);
    const Results results = results_for(rows);
    std::uint8_t* flags = results.flags.front().in(memory.output);
    const double lost = lost_looks(averaging_.kind, static_cast<double>(count_)) / test_.looks;
    // Rank goes by the number of pixels, which may be far more than their equivalent looks.
    const Extent window = averaging_.mean_window();
    const double samples = std::max(test_.looks, double(window.rows) * double(window.columns));
    const double least =
        std::clamp(least_looks(averaging_.kind) / samples, std::min(1.1 * lost, 1.0), 1.0);
    ChangeKernel kernel{.stack = planes.front().in(stack[0].data),
                        .date_pitch = stack.stride() / Index{sizeof(float)},
                        .plane_pitch = planes.size() > 1 ? floats_between(planes[0], planes[1]) : 0,
                        .kind = averaging_.kind,
                        .dates = static_cast<int>(count_),
                        .size = {rows.size(), columns_},
                        .has_shares = averaging_.averages(),
                        .least_share = static_cast<float>(least * 0.999),
                        .lost_share = static_cast<float>(lost),
                        .all_differ = tables_.all_differ.in(tables),
                        .last_differs = tables_.last_differs.in(tables),
                        .tail = tables_.tail.in(tables),
                        .tail_start = tables_.tail_start.in(tables),
                        .tail_scale = tables_.tail_scale.in(tables),
                        .p_value = results.maps[0].in(memory.output),
                        .first_change = results.maps[1].in(memory.output),
                        .last_change = results.maps[2].in(memory.output),
                        .change_count = results.maps[3].in(memory.output),
                        .changed = scratch.flags.in(memory.resident),
                        .changed_pitch = scratch.flags.shape[1],
                        .packed = flags};
    if (test_.relative_variance) kernel.relative_variance = planes.front().in(stack[count_].data);
    if (test_.as_planes) {
      kernel.changed = flags;
      kernel.changed_pitch = count_ > 2 ? results.flags[1].offset - results.flags[0].offset : 0;
      kernel.packed = nullptr;
    }
    return kernel;
  }

  void make_layout() {
    layout_ = date_layout_ = dates_.front()->layout();
    columns_ = layout_.axis("column").size;
    layout_.attributes["looks"] = test_.looks;
    layout_.attributes["dates"] = count_;
    record_dates(layout_.attributes, test_.dates);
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
    const std::vector<std::string> labels = date_labels(test_.dates, count_);
    for (Index date = 1; test_.as_planes && date < count_; ++date) {
      add("changed_" + labels[date],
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
  Layout date_layout_;
  Layout layout_;
};

}  // namespace

std::unique_ptr<Computation> make_change(const std::vector<Scene>& dates,
                                         const Averaging& averaging, const ChangeTest& test) {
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
  Layout layout{
      .rows = intervals,
      .axes = {index_axis("interval", intervals, "date that ends the interval", 1),
               {"row", size.rows},
               {"column", size.columns}},
      .datasets = {{"changed", ElementType::uint8, {"interval", "row", "column"}, attributes}}};
  if (const auto dates = recorded_date_axis(output.attributes("/"))) layout.axes.push_back(*dates);
  const std::unique_ptr<Sink> sink = output.add(layout);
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
