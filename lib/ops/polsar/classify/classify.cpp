#include "ops/polsar/classify/classify.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <complex>

#include "core/packing.hpp"
#include "core/text.hpp"
#include "ops/launch.hpp"
#include "ops/polsar/classify/class_key.hpp"
#include "pipeline/output_packing.hpp"

namespace gpuproc::polsar {
namespace {

using Sums = Classifier::Sums;
using Square = Eigen::Matrix<std::complex<double>, 3, 3, Eigen::RowMajor>;

constexpr Index kTileSums = Index{kMostClasses} * kClassSums;

/// NaN for a class without pixels.
Square mean_of(const Sums::value_type& sums) {
  Square mean;
  for (int i = 0; i < 3; ++i) {
    for (int j = i; j < 3; ++j) {
      const std::complex<double> sum(sums[3 * i + j], i == j ? 0 : sums[3 * j + i]);
      mean(j, i) = std::conj(sum) / sums[9];
      mean(i, j) = sum / sums[9];
    }
  }
  return mean;
}

/// The centres of those of the first `count` classes that have pixels.
Centres centres_of(const Sums& sums, int count) {
  Centres centres;
  double first_offset = 0;
  for (int label = 1; label <= count; ++label) {
    if (sums[label - 1][9] == 0) continue;
    Square c = mean_of(sums[label - 1]);
    // The mean of one or two single looks is singular, and rounding can make it worse.
    const double trace = c.trace().real();
    const double rounding = 2e-7 * trace;
    const double minors = (trace * trace - c.squaredNorm()) / 2;
    if (c.determinant().real() <= rounding * std::abs(minors)) c.diagonal().array() += rounding;
    const double volume = c.determinant().real();
    if (!(volume > 0)) continue;
    const Square inverted = c.inverse();
    for (int e = 0; e < 9; ++e) {
      const auto [i, j] = std::minmax({e / 3, e % 3});
      const std::complex<double> inverse = inverted(i, j);
      const double part = e / 3 <= e % 3 ? inverse.real() : inverse.imag();
      centres.weight[centres.count][e] = static_cast<float>(i == j ? part : 2 * part);
    }
    // Only differences count, and they do not depend on the scene's scale.
    if (centres.count == 0) first_offset = std::log(volume);
    centres.offset[centres.count] = static_cast<float>(std::log(volume) - first_offset);
    centres.label[centres.count++] = label;
  }
  // Every valid pixel needs a class, even if only the zone that seeds none has any.
  if (centres.count == 0) centres = {1, {8}};
  return centres;
}

std::string colours_of(int count) {
  std::vector<std::string> colours;
  for (const auto& [meaning, colour] : class_key(count)) {
    const auto level = [&rgb = colour](int primary) { return std::lround(255 * rgb[primary]); };
    colours.push_back(fmt::format("#{:02x}{:02x}{:02x}", level(0), level(1), level(2)));
  }
  return join(colours, " ");
}

/// Until there is a store, a step must allow for one in a file.
Index input_bytes(const std::optional<MatrixStore>& store, Index pixels) {
  return store ? store->input_bytes(pixels) : MatrixStore::Buffer(pixels).bytes;
}

struct RoundResults {
  explicit RoundResults(Range tiles)
      : sums(packing.result<double>(tiles, kMostClasses, kClassSums)) {}

  OutputPacking packing;
  Field<double, 3> sums;
};

struct LabelResults {
  LabelResults(Range rows, Index columns)
      : sets{packing.result<std::uint8_t>(rows, columns),
             packing.result<std::uint8_t>(rows, columns)} {}

  OutputPacking packing;
  std::array<Field<std::uint8_t, 2>, 2> sets;
};

/// One trip through the store, whose rows are its tiles. It is its own sink, and adds up their
/// sums.
class Round final : public Computation, public Sink {
 public:
  Round(const std::optional<MatrixStore>& store, Index pixels, const Centres& centres, bool split)
      : store_(store), pixels_(pixels), centres_(centres), split_(split) {}

  [[nodiscard]] Layout layout() const override {
    const Index tiles = divide_up(pixels_, kTilePixels);
    return {tiles,
            {{"tile", tiles}, {"sum", kTileSums}},
            {{"sums", ElementType::float64, {"tile", "sum"}}}};
  }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    return {input_bytes(store_, tiling.rows * kTilePixels),
            RoundResults({0, tiling.rows}).packing.bytes()};
  }

  /// A GPU needs hundreds of tiles to be busy.
  [[nodiscard]] Tiling preferred_tiling(Device& device, Index /*budget*/) const override {
    if (store_ && store_->is_on_device()) return {8 * kKiB, 1};
    return {device.backend() == Backend::cpu ? std::max(8, 4 * device.processors())
                                             : 5 * device.processors(),
            1};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& /*device*/) const override {
    return [this](Range tiles, Index /*step*/, std::byte* input) -> Step {
      const Range pixels{tiles.begin * kTilePixels, std::min(tiles.end * kTilePixels, pixels_)};
      store_.value().read(pixels, input);
      const RoundResults results(tiles);
      const auto compute = [this, pixels, sums = results.sums](const StepMemory& memory,
                                                               Stream& stream) {
        ClassifyKernel kernel = store_.value().kernel_on(pixels, memory);
        kernel.centres = centres_;
        kernel.split = split_;
        kernel.sums = sums.in(memory.output);
        launch(stream, kernel);
      };
      return {input_bytes(store_, pixels.size()), compute, results.packing.blocks()};
    };
  }

  void write(const Block& block, const std::byte* data) override {
    const View<const double, 3> tiles = RoundResults(block.entries).sums.in(data);
    for (Index tile = 0; tile < block.entries.size(); ++tile) {
      for (Index label = 0; label < kMostClasses; ++label) {
        for (Index i = 0; i < kClassSums; ++i) sums_[label][i] += tiles[tile][label][i];
      }
    }
  }

  [[nodiscard]] const Sums& sums() const { return sums_; }

 private:
  const std::optional<MatrixStore>& store_;
  Index pixels_;
  Centres centres_;
  bool split_;
  Sums sums_{};
};

}  // namespace

class Classifier::Labelling final : public Computation {
 public:
  explicit Labelling(const Classifier& classifier)
      : classifier_(classifier), columns_(classifier.size_.columns) {}

  [[nodiscard]] Layout layout() const override {
    Layout layout = classifier_.seeding_->layout();
    Dataset labels = layout.datasets.front();
    labels.type = ElementType::uint8;
    labels.attributes.insert(
        {{"no_data", Index{0}},
         {"formula", "the class C with the least ln det C + tr(inverse(C) T3); 0 if invalid"}});
    layout.datasets.clear();
    for (const Classes& set : classifier_.sets_) {
      Dataset& dataset = layout.datasets.emplace_back(labels);
      dataset.name = fmt::format("class{}", set.count);
      dataset.attributes[kLabelColours] = colours_of(set.count);
    }
    return layout;
  }

  [[nodiscard]] Effort effort() const override {
    const auto pixels = static_cast<double>(classifier_.size_.rows * columns_);
    return {classifier_.seeding_->effort().core_seconds + 500e-9 * pixels};
  }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    const Index pixels = capped_product(tiling.rows, columns_);
    return {input_bytes(classifier_.store_, pixels),
            LabelResults({0, tiling.rows}, columns_).packing.bytes()};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    if (device.backend() == Backend::cpu) return Computation::preferred_tiling(device, budget);
    return {divide_up(2 * kMiB, columns_), 1};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& /*device*/) const override {
    return [this](Range rows, Index /*step*/, std::byte* input) -> Step {
      const Range pixels{rows.begin * columns_, rows.end * columns_};
      classifier_.store_.value().read(pixels, input);
      const LabelResults results(rows, columns_);
      const auto compute = [this, pixels, labels = results.sets](const StepMemory& memory,
                                                                 Stream& stream) {
        for (const Index set : {0, 1}) {
          ClassifyKernel kernel = classifier_.store_.value().kernel_on(pixels, memory);
          kernel.centres = classifier_.sets_[set].centres;
          kernel.labels = labels[set].in(memory.output);
          launch(stream, kernel);
        }
      };
      return {input_bytes(classifier_.store_, pixels.size()), compute, results.packing.blocks()};
    };
  }

  [[nodiscard]] Attributes summary() const override { return classifier_.seeding_->summary(); }

 private:
  const Classifier& classifier_;
  Index columns_;
};

Classifier::Classifier(const Scene& scene, const Averaging& averaging,
                       const std::filesystem::path& scratch)
    : seeding_(make_seeding(scene, averaging)) {
  const Layout layout = seeding_->layout();
  size_ = {layout.rows, layout.axis("column").size};
  scratch_ = MatrixStore::choose_folder(scratch, size_);
}

void Classifier::require_memory(PassContext& job) const {
  const Round round(store_, size_.rows * size_.columns, {}, false);
  job.require_memory_for({seeding_.get(), &round});
}

void Classifier::learn(Index iterations, ThreadPool& pool, const Run& run, Buffer on_device) {
  run(*seeding_, store_.emplace(size_, scratch_, std::move(on_device), pool));
  const auto sums_for = [&](const Centres& centres, bool split) {
    Round round(store_, size_.rows * size_.columns, centres, split);
    run(round, round);
    return round.sums();
  };
  for (Classes& set : sets_) {
    set.sums = set.count == 8 ? sums_for({}, false) : sums_for(sets_[0].centres, true);
    for (Index i = 0; i < iterations; ++i) {
      set.centres = centres_of(set.sums, set.count);
      const Sums before = std::exchange(set.sums, sums_for(set.centres, false));
      if (set.sums == before) break;  // Further rounds would change nothing.
    }
  }
}

std::unique_ptr<Computation> Classifier::labelling() const {
  return std::make_unique<Labelling>(*this);
}

void Classifier::write_classes(WrittenOutput& output) const {
  for (const Classes& set : sets_) {
    const std::string name = fmt::format("class{}", set.count);
    const std::string axis = name + "_label";
    const std::unique_ptr<Sink> sink = output.add(
        {.axes = {index_axis(axis, set.count, "class", 1), index_axis("i", 3, "row of the matrix"),
                  index_axis("j", 3, "column of the matrix")},
         .datasets = {{name + "_mean",
                       ElementType::complex64,
                       {axis, "i", "j"},
                       {{"long_name", "mean T3 of the class"}, {"units", kLinearPower}}},
                      {name + "_count",
                       ElementType::int64,
                       {axis},
                       {{"long_name", "pixels in the class"}}}}});
    std::vector<std::complex<float>> means;
    std::vector<Index> counts;
    for (int i = 0; i < set.count; ++i) {
      const Square mean = mean_of(set.sums[i]);
      means.insert(means.end(), mean.data(), mean.data() + mean.size());
      counts.push_back(static_cast<Index>(set.sums[i][9]));
    }
    sink->write({0, {0, 1}, {0, length_of(means)}},
                reinterpret_cast<const std::byte*>(means.data()));
    sink->write({1, {0, 1}, {0, set.count}}, reinterpret_cast<const std::byte*>(counts.data()));
    sink->close();
  }
}

Attributes Classifier::counts() const {
  Attributes facts;
  for (const Classes& set : sets_) {
    std::vector<std::string> numbers(set.count);
    for (int i = 0; i < set.count; ++i) numbers[i] = fmt::format("{:.0f}", set.sums[i][9]);
    facts[fmt::format("class{}_counts", set.count)] = join(numbers, " ");
  }
  return facts;
}

}  // namespace gpuproc::polsar
