#include "ops/polsar/phase_link/phase_link.hpp"

#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <utility>

#include "kernels/phase_link/kernel.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/series/complex_series.hpp"
#include "ops/polsar/series/date_labels.hpp"
#include "ops/polsar/series/series_computation.hpp"

namespace gpuproc::polsar {
namespace {

/// Two mean powers of so many `dates` differ if dates * ln((p + q)^2 / 4pq) reaches the quantile of
/// chi-squared with one degree of freedom. That is so from this ratio on.
float ratio_of_unlike_powers(double significance, int dates) {
  const double quantile = 2 * std::pow(boost::math::erfc_inv(significance), 2);
  return static_cast<float>(
      std::fmin(std::exp(2 * std::acosh(std::exp(quantile / 2 / dates))), 1e30));
}

/// Each ministack is a batch. It needs the compressed images of all its windows' pixels, so the one
/// before it is linked over more rows.
class PhaseLinkComputation final : public SeriesComputation {
 public:
  PhaseLinkComputation(const std::vector<Scene>& scenes, const Averaging& crop,
                       const PhaseLinking& linking)
      : SeriesComputation(scenes.front()),
        linking_(linking),
        reach_{linking.window.rows / 2, linking.window.columns / 2},
        ministacks_(divide_up(length_of(scenes), linking.ministack)) {
    const Extent strides = linking.strides;
    const Averaging whole = fitted({.rows = crop.rows, .columns = crop.columns}, scenes.front());
    if (strides.rows > whole.rows.size() || strides.columns > whole.columns.size()) {
      throw UsageError(About{"strides"}, "--strides {}x{} leaves nothing of {} x {} pixels",
                       strides.rows, strides.columns, whole.rows.size(), whole.columns.size());
    }
    // Pixels beyond the last whole cell are still neighbours.
    for (const Scene& scene : scenes) dates_.push_back(make_samples(scene, whole));
    image_ = {whole.rows.size(), whole.columns.size()};
    if (capped_product(image_.columns, linking.window.rows) >= 2 * kGiB)
      throw UsageError(About{"columns"}, "the scene is too wide; crop it with --columns");
    layout_ = interferometric_layout(
        scenes.front(),
        {.rows = whole.rows, .columns = whole.columns, .kind = MatrixKind::c2, .looks = strides});
    complete_layout();
    for (int dates = 1; dates <= kLargestMinistack; ++dates)
      unlike_[dates] = ratio_of_unlike_powers(linking.significance, dates);
  }

  [[nodiscard]] Attributes summary() const override {
    Attributes facts{{"dates", length_of(dates_)}, {"ministacks", ministacks_}};
    record_dates(facts, linking_.output.dates);
    return facts;
  }

 private:
  struct Scratch {
    Field<History> history;
    Field<Likeness> likeness;
    Field<float, 2> gathered;
    Index bytes = 0;
  };

  [[nodiscard]] double core_seconds_of_value() const override {
    const auto dates = static_cast<double>(std::min(linking_.ministack, length_of(dates_)));
    const auto window = static_cast<double>(linking_.window.rows * linking_.window.columns);
    return dates * (0.2e-9 * window + 3e-9 * dates);
  }

  void complete_layout() {
    Dataset model = std::exchange(layout_.datasets, {}).front();
    layout_.attributes.erase("looks");
    model.attributes.erase("looks");
    add_date_axis(layout_, linking_.output, length_of(dates_));
    Dataset phase = model;
    phase.name = "phase";
    phase.attributes["long_name"] = "the phase of this date * conj(the first date)";
    phase.attributes["units"] = "radians";
    add_images(layout_, linking_.output, phase, "date",
               date_labels(linking_.output.dates, length_of(dates_)));
    for (const auto& [name, meaning] :
         {std::pair{"temporal_coherence", "how well the phases fit all pairs of dates"},
          std::pair{"neighbours", "the alike pixels in the window"},
          std::pair{"amplitude_dispersion", "the amplitude's standard deviation over its mean"}}) {
      model.name = name;
      model.attributes["long_name"] = meaning;
      layout_.datasets.push_back(model);
    }
  }

  /// The rows of the cells and of their windows, whether the image has them or not.
  [[nodiscard]] Range pixels_of(Range cells) const {
    const Index stride = linking_.strides.rows;
    return {cells.begin * stride - std::max<Index>(reach_.rows - stride / 2, 0),
            cells.end * stride + std::max<Index>(reach_.rows - (stride - 1) / 2, 0)};
  }
  /// The rows of cells that a ministack links, for a chunk of `rows`.
  [[nodiscard]] Range cells_of(Index ministack, Range rows) const {
    const Index stride = linking_.strides.rows;
    const Index later = ministacks_ - 1 - ministack;
    const Range one = pixels_of({0, 1});
    return {rows.begin - later * divide_up(-one.begin, stride),
            rows.end + later * divide_up(one.end - stride, stride)};
  }
  [[nodiscard]] Range existing(Range cells) const { return intersect(cells, {0, layout_.rows}); }

  [[nodiscard]] std::vector<Batch> batches(Range rows) const override {
    std::vector<Batch> all(ministacks_);
    for (Index i = 0; i < ministacks_; ++i) {
      all[i] = {share({0, length_of(dates_)}, ministacks_, i),
                intersect(pixels_of(existing(cells_of(i, rows))), {0, image_.rows})};
    }
    return all;
  }
  [[nodiscard]] Index most_stacked_rows(Index rows) const override {
    return std::min(pixels_of(cells_of(0, {0, rows})).size(), image_.rows);
  }

  [[nodiscard]] Scratch scratch_for(Index stacked_rows) const {
    const Index pixels = capped_product(stacked_rows, image_.columns);
    const Ministack largest{.dates = static_cast<int>(divide_up(length_of(dates_), ministacks_)),
                            .compressed = ministacks_ > 1 ? kCompressedImages : 0};
    Packing packing;
    return {packing.add<History>(pixels), packing.add<Likeness>(pixels),
            packing.add<float>(pixels, 2 * largest.padded_images()), packing.bytes()};
  }
  [[nodiscard]] Index scratch_bytes(Index rows, int /*workers*/) const override {
    return scratch_for(most_stacked_rows(rows)).bytes;
  }

  void launch_batch(const Chunk& chunk, Stream& stream) const override {
    const std::vector<Batch> all = batches(chunk.rows);
    const Batch& batch = chunk.stack.batch;
    const Index number = std::ranges::find(all, batch.dates, &Batch::dates) - all.begin();
    const Scratch scratch = scratch_for(all.front().rows.size());
    const View<History> history = scratch.history.in(chunk.scratch);
    if (number == 0) stream.fill(history.data, std::byte{0}, history.bytes());
    const Ministack stack{
        .samples = {chunk.stack.data, chunk.stack.date_pitch},
        .first_date = static_cast<int>(batch.dates.begin),
        .dates = static_cast<int>(batch.dates.size()),
        .compressed = number > 0 ? kCompressedImages : 0,
        .rows = batch.rows,
        .columns = image_.columns,
        .history = history.data + (batch.rows.begin - all.front().rows.begin) * image_.columns,
        .likeness = scratch.likeness.in(chunk.scratch),
        .gathered = scratch.gathered.in(chunk.scratch)};
    launch(stream, GatherKernel{stack});
    const Images<float> results = chunk.results.from<float>(0, chunk.output);
    const Index dates = length_of(dates_);
    launch(stream, LinkKernel{.stack = stack,
                              .reach = reach_,
                              .strides = linking_.strides,
                              .cell_rows = existing(cells_of(number, chunk.rows)),
                              .unlike = unlike_,
                              .uses_evd = linking_.method == PhaseLinking::Method::evd,
                              .is_last = number == ministacks_ - 1,
                              .kept_rows = chunk.rows,
                              .phase = results,
                              .temporal_coherence = results[dates],
                              .neighbours = results[dates + 1],
                              .amplitude_dispersion = results[dates + 2]});
  }

  PhaseLinking linking_;
  Extent reach_;
  Index ministacks_;
  Extent image_;
  std::array<float, kLargestMinistack + 1> unlike_{1};
};

}  // namespace

std::unique_ptr<Computation> make_phase_link(const std::vector<Scene>& dates, const Averaging& crop,
                                             const PhaseLinking& linking) {
  return std::make_unique<PhaseLinkComputation>(dates, crop, linking);
}

}  // namespace gpuproc::polsar
