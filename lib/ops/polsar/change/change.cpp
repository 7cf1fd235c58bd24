#include "ops/polsar/change/change.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/packing.hpp"
#include "kernels/change/kernel.hpp"
#include "kernels/covariance/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/matrices/wishart.hpp"
#include "ops/polsar/series/date_labels.hpp"
#include "ops/polsar/series/series_computation.hpp"

namespace gpuproc::polsar {
namespace {

constexpr const char* kChangedMeaning =
    "1 if the date that ends the interval differs from the one before it";
/// The attribute of the bits that names their unpacked copy, if the rows have one.
constexpr const char* kUnpacked = "unpacked";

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

Axis interval_axis(Index intervals) {
  return index_axis("interval", intervals, "date that ends the interval", 1);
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

/// A relative variance is averaged as one more date would be.
class ChangeComputation final : public SeriesComputation {
 public:
  ChangeComputation(const std::vector<Scene>& scenes, const Averaging& averaging,
                    const ChangeTest& test)
      : SeriesComputation(scenes.front()),
        averaging_(averaging),
        test_(test),
        count_(length_of(scenes)),
        tables_(averaging.kind, count_, test) {
    for (const Scene& scene : scenes) dates_.push_back(make_date(scene, averaging));
    if (test.relative_variance) {
      Averaging of_variance = averaging;
      of_variance.kind = MatrixKind::diagonal1;
      const StoredMatrices image{of_variance.kind, MatrixFormat::planes, {test.relative_variance}};
      dates_.push_back(make_date({.matrices = image}, of_variance));
    } else if (is_diagonal(averaging.kind) && !averaging.averages()) {
      stored_ = StoredDates::of(scenes, averaging, false);
    }
    make_layout();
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
  static constexpr Index kMaps = 4;  // The images before the flags.

  /// The estimate assumes that a fifth of the pixels changed.
  [[nodiscard]] double core_seconds_of_value() const override {
    return 2e-9 + 0.5e-9 * elements_of(averaging_.kind);
  }
  [[nodiscard]] std::span<const std::byte> tables() const override { return tables_.bytes; }

  void launch_batch(const Chunk& chunk, Stream& stream) const override {
    const Index step = kMaps + count_ - 1;
    const Images<float> maps = chunk.results.from<float>(0, chunk.output);
    const auto bytes_from = [&chunk](Index image) {
      return chunk.results.from<std::uint8_t>(image, chunk.output);
    };
    const double lost = lost_looks(averaging_.kind, static_cast<double>(count_)) / test_.looks;
    // Rank goes by the number of pixels, which may be far more than their equivalent looks.
    const Extent window = averaging_.mean_window();
    const double samples = std::max(test_.looks, double(window.rows) * double(window.columns));
    const double least =
        std::clamp(least_looks(averaging_.kind) / samples, std::min(1.1 * lost, 1.0), 1.0);
    ChangeKernel kernel{.stack = chunk.stack.data,
                        .date_pitch = chunk.stack.date_pitch,
                        .plane_pitch = chunk.stack.plane_pitch,
                        .kind = averaging_.kind,
                        .dates = static_cast<int>(count_),
                        .size = {chunk.rows.size(), columns_},
                        .has_shares = averaging_.averages(),
                        .least_share = static_cast<float>(least * 0.999),
                        .lost_share = static_cast<float>(lost),
                        .all_differ = tables_.all_differ.in(chunk.tables),
                        .last_differs = tables_.last_differs.in(chunk.tables),
                        .tail = tables_.tail.in(chunk.tables),
                        .tail_start = tables_.tail_start.in(chunk.tables),
                        .tail_scale = tables_.tail_scale.in(chunk.tables),
                        .p_value = maps[0],
                        .first_change = maps[1],
                        .last_change = maps[2],
                        .change_count = maps[3],
                        .changed = bytes_from(kMaps),
                        .packed = test_.as_planes ? nullptr : bytes_from(step + count_).data,
                        .largest_step = chunk.results.from<float>(step, chunk.output).data,
                        .direction = bytes_from(step + 1)};
    if (test_.relative_variance)
      kernel.relative_variance = kernel.stack + count_ * kernel.date_pitch;
    launch(stream, kernel);
  }

  void make_layout() {
    layout_ = dates_.front()->layout();
    columns_ = layout_.axis("column").size;
    layout_.attributes["looks"] = test_.looks;
    layout_.attributes["dates"] = count_;
    record_dates(layout_.attributes, test_.dates);
    const Dataset model = std::exchange(layout_.datasets, {}).front();
    const auto map = [&](const std::string& name, const std::string& meaning) {
      Dataset dataset = model;
      dataset.name = name;
      dataset.attributes["looks"] = test_.looks;
      dataset.attributes["long_name"] = meaning;
      return dataset;
    };
    const auto labels = [&](const std::string& name, const std::string& meaning) {
      Dataset dataset = map(name, meaning);
      dataset.type = ElementType::uint8;
      dataset.attributes["no_data"] = Index{kUnknownChange};
      return dataset;
    };
    std::vector<Dataset>& datasets = layout_.datasets;
    datasets = {map("p_value", "the chance of such differences if all dates are equal"),
                map("first_change",
                    "the first date, from 0, that differs from the one before it; 0 for none"),
                map("last_change",
                    "the last date, from 0, that differs from the one before it; 0 for none"),
                map("change_count", "the number of changes")};
    const SeriesOutput output{test_.dates, test_.as_planes};
    std::vector<std::string> ends = date_labels(test_.dates, count_);
    ends.erase(ends.begin());
    add_images(layout_, output, labels("changed", kChangedMeaning), "interval", ends);
    datasets.push_back(map("largest_step", "the change of the span that is farthest from 0 dB"));
    datasets.back().attributes["units"] = "dB";
    add_images(layout_, output, labels("direction", "0 no change, 1 brighter, 2 darker, 3 mixed"),
               "interval", ends);
    if (test_.as_planes) return;
    if (const auto dates = recorded_date_axis(layout_.attributes)) layout_.axes.push_back(*dates);
    layout_.axes.push_back({"byte", divide_up(count_ - 1, kFlagsInByte)});
    layout_.axes.push_back(interval_axis(count_ - 1));
    datasets.push_back(labels("changed_bits", "bit i of byte j is interval 7 j + i of /changed"));
    datasets.back().axes = {"row", "byte", "column"};
    datasets.back().attributes[kUnpacked] = "changed";
  }

  Averaging averaging_;
  ChangeTest test_;
  Index count_;
  Tables tables_;
  Index columns_ = 0;
};

}  // namespace

std::unique_ptr<Computation> make_change(const std::vector<Scene>& dates,
                                         const Averaging& averaging, const ChangeTest& test) {
  return std::make_unique<ChangeComputation>(dates, averaging, test);
}

void add_changed(PassContext& job) {
  WrittenOutput& output = job.output();
  if (output.attributes("changed_bits").contains(kUnpacked)) return;
  const SourcePtr packed = output.open("changed_bits");
  const Extent size{packed->shape()[0], packed->shape()[2]};
  const auto intervals =
      static_cast<Index>(number_in(output.attributes("/"), "dates").value_or(1)) - 1;
  Attributes attributes = output.attributes("changed_bits");
  attributes["long_name"] = kChangedMeaning;
  Layout layout{
      .rows = intervals,
      .axes = {interval_axis(intervals), {"row", size.rows}, {"column", size.columns}},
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
