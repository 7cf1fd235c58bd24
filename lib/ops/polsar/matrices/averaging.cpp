#include "ops/polsar/matrices/averaging.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/packing.hpp"
#include "kernels/covariance/kernel.hpp"
#include "kernels/decompose/kernel.hpp"
#include "kernels/nonlocal/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/inputs/scene_reader.hpp"
#include "ops/polsar/matrices/matrix_layout.hpp"
#include "pipeline/output_packing.hpp"

namespace gpuproc::polsar {
namespace {

/// The part of `asked` that whole blocks of `looks` cover.
Range crop_of(Range asked, Index size, Index looks, const char* what) {
  if (looks < 1) throw UsageError(About{"looks"}, "--looks: must be 1 or more, not {}", looks);
  const Range crop{asked.begin, asked.end == kHuge ? size : asked.end};
  if (crop.begin < 0 || crop.empty() || crop.end > size) {
    throw UsageError("--{} {}:{} leaves the scene, whose {} are 0:{}", what, asked.begin,
                     asked.end == kHuge ? "" : std::to_string(asked.end), what, size);
  }
  if (looks > crop.size()) {
    throw UsageError("--looks asks for blocks of {} {}, but the image has only {}", looks, what,
                     crop.size());
  }
  return {crop.begin, crop.end - crop.size() % looks};
}

/// Adds the orientation as the last output, and describes the powers as they are written.
MatrixProducts finished(MatrixProducts outputs, const Averaging& averaging) {
  if (!averaging.decibels) {
    outputs.powers.clear();
  } else if (outputs.powers.empty()) {
    throw UsageError(About{"db"}, "--db applies to planes of power, and this output has none");
  }
  for (const Index power : outputs.powers) {
    outputs.datasets[power].attributes["units"] = "dB";
    outputs.datasets[power].attributes["power_scale"] = "dB";
  }
  if (averaging.deorient) {
    outputs.datasets.push_back(
        {"orientation",
         ElementType::float32,
         {"row", "column"},
         {{"formula", "atan2(2 Re T23, T22 - T33) / 4"}, {"units", "degrees"}}});
  }
  return outputs;
}

/// A filter's input is a ring of looked rows that stays on the device from chunk to chunk, so the
/// rows that neighbouring chunks share are neither read nor formed twice.
class AveragingComputation final : public Computation {
 public:
  AveragingComputation(Scene scene, const Averaging& averaging, MatrixProducts outputs)
      : scene_(std::move(scene)),
        options_(fitted(averaging, scene_)),
        outputs_(finished(std::move(outputs), options_)),
        reader_(scene_, options_.kind, options_.columns,
                options_.averages() || outputs_.averages_later),
        image_{options_.rows.size() / options_.looks.rows,
               options_.columns.size() / options_.looks.columns},
        reach_{options_.window.rows / 2, options_.window.columns / 2},
        elements_(elements_of(options_.kind)),
        layout_(matrix_layout(scene_, options_, outputs_)) {
    if (options_.filter != Filter::boxcar) return;
    reach_ = {std::min(reach_.rows, image_.rows - 1), std::min(reach_.columns, image_.columns - 1)};
    // Each pixel costs as much as its window is tall, however narrow the image.
    constexpr Index kTallestReach = 511;
    if (reach_.columns > kLongestReach || reach_.rows > kTallestReach) {
      throw UsageError("--boxcar {} is past the limit of {}; take --looks first",
                       in_words(options_.window),
                       2 * (reach_.columns > kLongestReach ? kLongestReach : kTallestReach) + 1);
    }
  }

  [[nodiscard]] Layout layout() const override { return layout_; }

  [[nodiscard]] Effort effort() const override {
    // Samples that are averaged later are only copied here.
    if (outputs_.averages_later) return {1e-9 * static_cast<double>(image_.rows * image_.columns)};
    // Nanoseconds for each element of a looked pixel.
    const auto looks = static_cast<double>(options_.looks.rows * options_.looks.columns);
    const auto side = static_cast<double>(options_.window.rows);
    double each = 2 * looks + (options_.filter == Filter::refined_lee ? 3 : 0.45) * side;
    if (options_.nonlocal) each += 0.5 * std::pow(options_.nonlocal->search, 2);
    if (!outputs_.needs_matrices && options_.averages()) each += 4;
    return {1e-9 * each * elements_ * static_cast<double>(image_.rows * image_.columns)};
  }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    Packing input;
    static_cast<void>(reader_.declare(input, capped_product(tiling.rows, options_.looks.rows)));
    return {.input = input.bytes(),
            .output = MatrixResults(layout_, {0, tiling.rows}).bytes,
            .resident = scratch_for(tiling.rows).bytes};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index /*budget*/) const override {
    // A GPU needs larger chunks to hide several launches; a CPU keeps small ones in its caches.
    const Index on_cpu = std::clamp<Index>(device.processors(), 4, 8) * kMiB;
    const Index on_gpu = 32 * kMiB * step_factor(*scene_.arrays().front(), device);
    const Index rows = largest_fitting(image_.rows, [&](Index count) {
      const Footprint bytes = footprint({count, 1}, device);
      return bytes.input + bytes.output <= (device.backend() == Backend::cpu ? on_cpu : on_gpu);
    });
    // Non-local means work in tiles, and have so much to compute that no cache helps between
    // chunks.
    const Index tiles = device.backend() == Backend::cpu
                            ? 12
                            : kGpuTileRows * divide_up(4 * kMiB, kGpuTileRows * image_.columns);
    return {round_up(std::max<Index>(rows, 1), options_.nonlocal ? tiles : 1), 1};
  }

  [[nodiscard]] StepReader start(Tiling tiling, Device& device) const override {
    return [this, &device, most = tiling.rows, scratch = scratch_for(tiling.rows),
            fresh = Range{-1, -1}](Range rows, Index step, std::byte* input) mutable -> Step {
      const bool first = fresh.end < 0;
      if (step == 0) {
        const Range needed = with_margins(rows);
        fresh = {std::max(needed.begin, fresh.end), needed.end};
      }
      // The first chunk also needs its margins, and takes more steps for them.
      const Index steps = std::max<Index>(1, divide_up(fresh.size(), most));
      const Range cells = piece(fresh, most, step);
      const Range scene_rows{options_.rows.begin + cells.begin * options_.looks.rows,
                             options_.rows.begin + cells.end * options_.looks.rows};
      Packing packing;
      const std::vector<PixelField> arrays = reader_.declare(packing, scene_rows.size());
      const SceneReader::Read read =
          scene_rows.empty() ? SceneReader::Read{{}, {input, &device}}
                             : reader_.read(scene_rows, arrays, input, device.pool(), &device);
      const bool last = step == steps - 1;
      const MatrixResults results(layout_, rows);
      const auto compute = [=, this](const StepMemory& memory, Stream& stream) {
        read.input.complete(memory, stream);
        Pixels pixels = read.pixels;
        pixels.data = arrays.front().in(memory.input);
        if (first && filters()) {
          const View<float, 2> ring = scratch.ring.field.in(memory.resident);
          stream.fill(ring.data, std::byte{0}, ring.bytes());
        }
        if (!cells.empty() && uses_planes()) look(pixels, cells, scratch, memory, stream);
        if (last) finish(pixels, rows, scratch, results.fields, memory, stream);
      };
      return {read.input.uploaded_bytes(), compute,
              last ? results.blocks : std::vector<FinishedBlock>(), steps};
    };
  }

  [[nodiscard]] Attributes summary() const override {
    Attributes facts{{"matrix", to_string(options_.kind)},
                     {"looks", layout_.attributes.at("looks")}};
    if (options_.equivalent_looks) facts["equivalent_looks"] = *options_.equivalent_looks;
    return facts;
  }

 private:
  /// PlaneRows, before the address of the resident memory is known.
  struct Planes {
    Field<float, 2> field;  ///< (plane, place)
    Index margin = 0;       ///< The places before a row's first column.
    Index row_pitch = 0;
    Index capacity = 1;

    [[nodiscard]] PlaneRows in(const StepMemory& memory, Index base_row) const {
      return {field.in(memory.resident).data + margin, field.shape[1], row_pitch, capacity,
              base_row};
    }
    /// The planes as a ring, for rows from `row` on.
    [[nodiscard]] PlaneRows around(const StepMemory& memory, Index row) const {
      return in(memory, row - row % capacity);
    }
  };

  struct Scratch {
    Planes ring;
    Planes smoothed;  ///< The boxcar's result, which non-local means then take.
    Field<float> padded;
    Planes means;
    Index bytes = 0;
  };

  [[nodiscard]] bool filters() const { return options_.filters(); }
  /// The matrices are formed in planes of their own, before the products' kernels take them.
  [[nodiscard]] bool uses_planes() const {
    const bool are_stored = scene_.matrices && scene_.matrices->kind == options_.kind;
    return options_.averages() || ((outputs_.needs_matrices || options_.deorient) && !are_stored);
  }
  [[nodiscard]] int mean_planes() const { return elements_ + (outputs_.needs_shares ? 1 : 0); }
  [[nodiscard]] float share_of_one(Extent pixels) const {
    return outputs_.needs_shares ? 1 / static_cast<float>(pixels.rows * pixels.columns) : 0;
  }

  [[nodiscard]] bool has_window() const { return options_.window_pixels() > 1; }

  /// The kernel's arguments, except for its memory.
  [[nodiscard]] NonLocalKernel nonlocal_kernel(Range rows) const {
    const NonLocal filter = options_.nonlocal.value_or(NonLocal{1, 1});
    return {.kind = options_.kind,
            .image = image_,
            .rows = rows,
            .search_reach = static_cast<int>(filter.search / 2),
            .patch_reach = static_cast<int>(filter.patch / 2),
            .limit = static_cast<float>(filter.limit.value_or(0)),
            .contrast = filter.target_decibels
                            ? static_cast<float>(std::pow(10, *filter.target_decibels / 10))
                            : 0};
  }

  [[nodiscard]] Index margin() const { return reach_.rows + nonlocal_kernel({}).cell_margin(); }
  [[nodiscard]] Range widened(Range rows, Index by) const {
    return intersect({rows.begin - by, rows.end + by}, {0, image_.rows});
  }
  [[nodiscard]] Range with_margins(Range rows) const { return widened(rows, margin()); }

  [[nodiscard]] Scratch scratch_for(Index rows) const {
    constexpr Index kLine = 32;
    Packing packing;
    const auto add = [&packing](int planes, Index capacity, Index row_pitch, Index margin) {
      // An odd number of cache lines, so that the planes do not all fall in one cache set.
      const Index plane_pitch = round_up(capped_product(capacity, row_pitch), kLine) | kLine;
      return Planes{packing.add<float>(planes, plane_pitch), margin, row_pitch, capacity};
    };
    Scratch scratch;
    if (filters()) {
      const Index margin = round_up(reach_.columns, kLine);
      const Index pitch = margin + image_.columns + reach_.columns + kFilterOverrun;
      scratch.ring = add(elements_ + 1, std::min(rows + 2 * this->margin(), image_.rows),
                         round_up(pitch, kLine), margin);
    }
    if (options_.nonlocal) {
      const NonLocalKernel kernel = nonlocal_kernel({0, rows});
      const Index tall = std::min(rows + Index{2} * kernel.cell_margin(), image_.rows);
      if (has_window()) scratch.smoothed = add(elements_, tall, image_.columns, 0);
      scratch.padded = packing.add<float>(kernel.padded_floats());
    }
    if (uses_planes() || options_.deorient)
      scratch.means = add(mean_planes(), rows, image_.columns, 0);
    scratch.bytes = packing.bytes();
    return scratch;
  }

  void look(const Pixels& pixels, Range cells, const Scratch& scratch, const StepMemory& memory,
            Stream& stream) const {
    LookKernel kernel{
        pixels,         options_.looks,         cells,
        image_.columns, InvalidPixels::to_zero, scratch.ring.around(memory, cells.begin)};
    if (!filters()) {
      kernel.invalid = options_.averages() ? InvalidPixels::to_nan : InvalidPixels::kept;
      kernel.cells = scratch.means.in(memory, cells.begin);
      kernel.share_of_one = share_of_one(options_.looks);
    }
    launch(stream, kernel);
  }

  void filter(Range rows, const Scratch& scratch, const StepMemory& memory, Stream& stream) const {
    const PlaneRows means = scratch.means.in(memory, rows.begin);
    Filtering filtering{scratch.ring.around(memory, with_margins(rows).begin), means, elements_,
                        image_, rows};
    NonLocalKernel nonlocal = nonlocal_kernel(rows);
    if (options_.nonlocal) {
      filtering.rows = widened(rows, nonlocal.cell_margin());
      filtering.filtered = scratch.smoothed.in(memory, filtering.rows.begin);
    }
    if (options_.filter == Filter::refined_lee) {
      launch(stream, RefinedLeeKernel{filtering, static_cast<int>(reach_.rows),
                                      static_cast<float>(1 / options_.filtered_looks(scene_)),
                                      options_.lee_side});
    } else if (has_window()) {
      launch(stream, BoxcarKernel{filtering, reach_, share_of_one(options_.window)});
    }
    if (!options_.nonlocal) return;
    nonlocal.cells = has_window() ? filtering.filtered : filtering.cells;
    nonlocal.filtered = means;
    nonlocal.padded = scratch.padded.in(memory.resident);
    launch(stream, nonlocal);
  }

  void finish(Pixels pixels, Range rows, const Scratch& scratch,
              const std::vector<PixelField>& results, const StepMemory& memory,
              Stream& stream) const {
    if (filters()) filter(rows, scratch, memory, stream);
    const PlaneRows means = scratch.means.in(memory, rows.begin);
    const Pixels planes{means.data, dense_planes(mean_planes(), means.plane_pitch), options_.kind,
                        false, options_.kind};
    if (uses_planes()) pixels = planes;
    const Index count = rows.size() * image_.columns;
    if (options_.deorient) {
      launch(stream, DeorientKernel{pixels, count, means.data, means.plane_pitch,
                                    results.back().in(memory.output)});
      pixels = planes;
    }
    outputs_.launch(pixels, count, results, memory.output, stream);
    if (outputs_.take_unfiltered) {
      outputs_.take_unfiltered(scratch.ring.around(memory, rows.begin), rows, results,
                               memory.output, stream);
    }
    for (const Index power : outputs_.powers)
      launch(stream, DecibelKernel{results[power].in(memory.output), count});
  }

  Scene scene_;
  Averaging options_;
  MatrixProducts outputs_;
  SceneReader reader_;
  Extent image_;  // After the looks.
  Extent reach_;
  int elements_;
  Layout layout_;
};

}  // namespace

MatrixResults::MatrixResults(const Layout& layout, Range rows) {
  const Index columns = layout.axis("column").size;
  OutputPacking packing;
  for (const Dataset& dataset : layout.datasets) {
    // Kernels write a complex value as two floats.
    const Index values = layout.entry_length(dataset);
    const Index floats = values / columns * size_of(dataset.type) / Index{sizeof(float)};
    fields.push_back({packing.result(dataset.type, rows, values).offset,
                      {capped_product(rows.size(), columns), floats}});
  }
  blocks = packing.blocks();
  bytes = packing.bytes();
}

Averaging fitted(Averaging averaging, const Scene& scene) {
  const bool lee = averaging.filter == Filter::refined_lee;
  const auto [tall, wide] = averaging.window;
  if (tall % 2 != 1 || wide % 2 != 1 || (lee && (tall != wide || tall < 5 || tall > 11))) {
    throw UsageError(About{lee ? "refined-lee" : "boxcar"}, "the filter takes no window of {}",
                     in_words(averaging.window));
  }
  if (averaging.deorient && averaging.kind != MatrixKind::c3 && averaging.kind != MatrixKind::t3) {
    throw UsageError(About{"deorient"}, "--deorient needs quad-pol C3 or T3, but this is {}",
                     to_string(averaging.kind));
  }
  if (averaging.nonlocal && averaging.kind == MatrixKind::c4) {
    throw UsageError(About{"nonlocal"}, "--nonlocal does not take C4; pass --matrix C3 or T3");
  }
  const Extent shape = scene.shape();
  averaging.rows = crop_of(averaging.rows, shape.rows, averaging.looks.rows, "rows");
  averaging.columns = crop_of(averaging.columns, shape.columns, averaging.looks.columns, "columns");
  const auto part = [](Range crop, Index size) { return double(crop.size()) / double(size); };
  for (const SourcePtr& array : scene.arrays()) {
    array->will_read(part(averaging.rows, shape.rows) * part(averaging.columns, shape.columns));
  }
  return averaging;
}

std::unique_ptr<Computation> make_averaging(Scene scene, const Averaging& averaging,
                                            MatrixProducts outputs) {
  return std::make_unique<AveragingComputation>(std::move(scene), averaging, std::move(outputs));
}

}  // namespace gpuproc::polsar
