#include "ops/polsar/despeckle/despeckle.hpp"

#include "kernels/series/despeckle.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/series/date_labels.hpp"
#include "ops/polsar/series/series_computation.hpp"

namespace gpuproc::polsar {
namespace {

/// For each channel of one date, a plane of local means and then one of the pixels over them.
std::unique_ptr<Computation> make_ratios(const Scene& scene, const Averaging& averaging) {
  const MatrixKind kind = averaging.kind;
  MatrixProducts outputs;
  for (int plane = 0; plane < 2 * order_of(kind); ++plane)
    outputs.datasets.push_back({std::to_string(plane), ElementType::float32, {"row", "column"}});
  outputs.launch = [kind](const Pixels& means, Index /*count*/,
                          const std::vector<PixelField>& fields, std::byte* output,
                          Stream& stream) {
    for (std::size_t plane = 0; plane < fields.size(); plane += 2) {
      const View<float, 2> local = fields[plane].in(output);
      const int element = diagonal_element(kind, static_cast<int>(plane / 2));
      stream.copy(local.data, means.data + means.placement.offset[element], local.bytes());
    }
  };
  outputs.take_unfiltered = [kind](const PlaneRows& cells, Range rows,
                                   const std::vector<PixelField>& fields, std::byte* output,
                                   Stream& stream) {
    for (std::size_t plane = 0; plane < fields.size(); plane += 2) {
      launch(stream, RatioKernel{cells, diagonal_element(kind, static_cast<int>(plane / 2)), rows,
                                 fields[plane].shape[0] / rows.size(), fields[plane].in(output),
                                 fields[plane + 1].in(output)});
    }
  };
  return make_averaging(scene, averaging, std::move(outputs));
}

class DespeckleComputation final : public SeriesComputation {
 public:
  DespeckleComputation(const std::vector<Scene>& scenes, const Averaging& averaging,
                       const SeriesOutput& output)
      : SeriesComputation(scenes.front()), channels_(order_of(averaging.kind)), output_(output) {
    for (const Scene& scene : scenes) dates_.push_back(make_ratios(scene, averaging));
    layout_ = dates_.front()->layout();
    columns_ = layout_.axis("column").size;
    Dataset model = layout_.datasets.front();
    for (Attributes* attributes : {&layout_.attributes, &model.attributes}) {
      (*attributes)["matrix"] = to_string(diagonal_kind(channels_));
      (*attributes)["filter"] =
          "multitemporal, over " + text_in(*attributes, "filter").value_or("");
    }
    model.attributes["units"] = kLinearPower;
    layout_.datasets.clear();
    add_date_axis(layout_, output, length_of(scenes));
    for (int channel = 1; channel <= channels_; ++channel) {
      model.name = fmt::format("C{0}{0}", channel);
      add_images(layout_, output, model, "date", date_labels(output.dates, length_of(scenes)));
    }
  }

  [[nodiscard]] Attributes summary() const override {
    Attributes facts{{"matrix", layout_.attributes.at("matrix")}, {"dates", length_of(dates_)}};
    record_dates(facts, output_.dates);
    return facts;
  }

 private:
  [[nodiscard]] Index scratch_bytes(Index rows, int /*workers*/) const override {
    return capped_product(capped_product(rows, columns_), 2 * sizeof(float));
  }

  void launch_batch(const Chunk& chunk, Stream& stream) const override {
    const Index pixels = chunk.rows.size() * columns_;
    const Index dates = length_of(dates_);
    const StackedDates& stack = chunk.stack;
    for (Index channel = 0; channel < channels_; ++channel) {
      const float* means = stack.data + 2 * channel * stack.plane_pitch;
      launch(stream, DespeckleKernel{{pixels, dates},
                                     dates,
                                     {means, stack.date_pitch},
                                     {means + stack.plane_pitch, stack.date_pitch},
                                     {reinterpret_cast<float*>(chunk.scratch), pixels},
                                     chunk.results.from<float>(channel * dates, chunk.output)});
    }
  }

  int channels_;
  SeriesOutput output_;
  Index columns_ = 0;
};

}  // namespace

std::unique_ptr<Computation> make_despeckle(const std::vector<Scene>& dates,
                                            const Averaging& averaging,
                                            const SeriesOutput& output) {
  return std::make_unique<DespeckleComputation>(dates, averaging, output);
}

}  // namespace gpuproc::polsar
