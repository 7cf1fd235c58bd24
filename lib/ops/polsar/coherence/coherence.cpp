#include "ops/polsar/coherence/coherence.hpp"

#include <algorithm>
#include <string>

#include "kernels/series/interferometry.hpp"
#include "kernels/series/pair_looks.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/coherence/noise_level.hpp"
#include "ops/polsar/series/complex_series.hpp"
#include "ops/polsar/series/date_labels.hpp"
#include "ops/polsar/series/series_computation.hpp"

namespace gpuproc::polsar {
namespace {

/// A pair of dates is averaged as the two channels of a C2 are.
class CoherenceComputation final : public SeriesComputation {
 public:
  CoherenceComputation(const std::vector<Scene>& scenes, const Averaging& averaging,
                       const Interferograms& wanted)
      : SeriesComputation(scenes.front()),
        averaging_(fitted(averaging, scenes.front())),
        wanted_(wanted) {
    for (const Scene& scene : scenes) dates_.push_back(make_samples(scene, averaging_));
    if (!averaging_.filters()) stored_ = StoredDates::of(scenes, averaging_, true);
    layout_ = interferometric_layout(scenes.front(), averaging_);
    image_ = {layout_.rows, layout_.axis("column").size};
    reach_ = {std::min(averaging.window.rows / 2, image_.rows - 1),
              std::min(averaging.window.columns / 2, image_.columns - 1)};
    complete_layout();
  }

  [[nodiscard]] Attributes summary() const override {
    Attributes facts{{"dates", length_of(dates_)},
                     {"pairs", length_of(wanted_.pairs)},
                     {"equivalent_looks", wanted_.looks},
                     {"noise_coherence", coherence_of_noise(wanted_.looks)}};
    record_dates(facts, wanted_.output.dates);
    return facts;
  }

 private:
  static constexpr int kElements = elements_of(MatrixKind::c2);

  /// One pair's matrices.
  struct Scratch {
    Field<float, 2> cells;  ///< After the looks, between margins of zeros, if a boxcar follows.
    Index margin = 0;
    Index row_pitch = 0;
    Field<float, 2> means;
    Index bytes = 0;
  };

  [[nodiscard]] double core_seconds_of_value() const override {
    const auto looks = static_cast<double>(averaging_.looks.rows * averaging_.looks.columns);
    const double of_pair = averaging_.filters() ? 8e-9 + 2e-9 * looks : 2e-9 + 0.8e-9 * looks;
    return of_pair * static_cast<double>(wanted_.pairs.size()) / static_cast<double>(dates_.size());
  }

  void complete_layout() {
    Dataset model = layout_.datasets.front();
    layout_.datasets.clear();
    layout_.attributes["equivalent_looks"] = wanted_.looks;
    layout_.attributes["noise_coherence"] = coherence_of_noise(wanted_.looks);
    add_date_axis(layout_, wanted_.output, length_of(dates_));
    layout_.axes.push_back({"pair", length_of(wanted_.pairs)});
    const std::vector<std::string> of_dates = date_labels(wanted_.output.dates, length_of(dates_));
    std::vector<std::string> labels;
    labels.reserve(wanted_.pairs.size());
    for (const auto [first, second] : wanted_.pairs)
      labels.push_back(of_dates[first] + "_" + of_dates[second]);
    model.name = "coherence";
    model.attributes["long_name"] = "the magnitude of the complex coherence";
    add_images(layout_, wanted_.output, model, "pair", labels);
    model.name = "phase";
    model.attributes["long_name"] = "the phase of first * conj(second)";
    model.attributes["units"] = "radians";
    add_images(layout_, wanted_.output, model, "pair", labels);
  }

  [[nodiscard]] Range cells_for(Range rows) const {
    return intersect({rows.begin - reach_.rows, rows.end + reach_.rows}, {0, image_.rows});
  }
  [[nodiscard]] Index most_cell_rows(Index rows) const {
    return std::min(rows + 2 * reach_.rows, image_.rows);
  }

  [[nodiscard]] std::vector<Batch> batches(Range rows) const override {
    const Range cells = cells_for(rows);
    return {{{0, length_of(dates_)},
             {cells.begin * averaging_.looks.rows, cells.end * averaging_.looks.rows}}};
  }
  [[nodiscard]] Index most_stacked_rows(Index rows) const override {
    return most_cell_rows(rows) * averaging_.looks.rows;
  }

  [[nodiscard]] Scratch scratch_for(Index rows) const {
    constexpr Index kLine = 32;
    Scratch scratch{.margin = round_up(reach_.columns, kLine)};
    scratch.row_pitch =
        round_up(scratch.margin + image_.columns + reach_.columns + kFilterOverrun, kLine);
    Packing packing;
    scratch.cells =
        packing.add<float>(averaging_.filters() ? kElements + 1 : 0,
                           capped_product(most_cell_rows(rows), scratch.row_pitch) | kLine);
    scratch.means = packing.add<float>(
        kElements, round_up(capped_product(rows, image_.columns), kLine) | kLine);
    scratch.bytes = round_up(packing.bytes(), 128);
    return scratch;
  }
  [[nodiscard]] Index scratch_bytes(Index rows, int workers) const override {
    return capped_product(scratch_for(rows).bytes, workers);
  }

  void launch_batch(const Chunk& chunk, Stream& stream) const override {
    const Scratch scratch = scratch_for(chunk.rows.size());
    if (averaging_.filters()) {
      chunk.workers.for_each(
          chunk.workers.count, stream, [&](Index i, int /*worker*/, Stream& queue) {
            const View<float, 2> cells = scratch.cells.in(chunk.scratch + i * scratch.bytes);
            queue.fill(cells.data, std::byte{0}, cells.bytes());
          });
    }
    chunk.workers.for_each(
        length_of(wanted_.pairs), stream, [&](Index pair, int worker, Stream& queue) {
          launch_pair(chunk, pair, scratch, chunk.scratch + worker * scratch.bytes, queue);
        });
  }

  void launch_pair(const Chunk& chunk, Index pair, const Scratch& scratch, std::byte* room,
                   Stream& stream) const {
    const Range held = cells_for(chunk.rows);
    const PlaneRows cells{scratch.cells.in(room).data + scratch.margin, scratch.cells.shape[1],
                          scratch.row_pitch, held.size(), held.begin};
    const PlaneRows means{scratch.means.in(room), scratch.means.shape[1], image_.columns,
                          chunk.rows.size(), chunk.rows.begin};
    Pixels pixels{chunk.stack.data, {}, MatrixKind::c2, true, MatrixKind::c2};
    pixels.placement.offset[0] = wanted_.pairs[pair].first * chunk.stack.date_pitch;
    pixels.placement.offset[1] = wanted_.pairs[pair].second * chunk.stack.date_pitch;
    if (averaging_.filters()) {
      launch(stream, LookKernel{pixels, averaging_.looks, held, image_.columns,
                                InvalidPixels::to_zero, cells});
      launch(stream, BoxcarKernel{{cells, means, kElements, image_, chunk.rows}, reach_});
    } else {
      launch(stream, PairLookKernel{{pixels, averaging_.looks, held, image_.columns,
                                     InvalidPixels::to_nan, means}});
    }
    const Images<float> results = chunk.results.from<float>(0, chunk.output);
    launch(stream, CoherenceKernel{{chunk.rows.size() * image_.columns},
                                   {means.data, means.plane_pitch},
                                   results[pair],
                                   results[length_of(wanted_.pairs) + pair]});
  }

  Averaging averaging_;
  Interferograms wanted_;
  Extent image_;  // After the looks.
  Extent reach_;
};

}  // namespace

std::unique_ptr<Computation> make_coherence(const std::vector<Scene>& dates,
                                            const Averaging& averaging,
                                            const Interferograms& wanted) {
  return std::make_unique<CoherenceComputation>(dates, averaging, wanted);
}

}  // namespace gpuproc::polsar
