#include "ops/polsar/classify/classify.hpp"

#include <complex>

#include "core/packing.hpp"
#include "core/text.hpp"
#include "ops/launch.hpp"

namespace gpuproc::polsar {
namespace {

using Sums = Classifier::Sums;
using Square = std::array<std::array<std::complex<double>, 3>, 3>;

constexpr Index kTileSums = Index{kMostClasses} * kClassSums;

/// NaN for a class without pixels.
Square mean_of(const Sums::value_type& sums) {
  Square mean;
  for (int i = 0; i < 3; ++i) {
    for (int j = i; j < 3; ++j) {
      const std::complex<double> sum(sums[3 * i + j], i == j ? 0 : sums[3 * j + i]);
      mean[j][i] = std::conj(sum) / sums[9];
      mean[i][j] = sum / sums[9];
    }
  }
  return mean;
}

/// Those of the first `count` classes that have pixels.
Centres centres_of(const Sums& sums, int count) {
  Centres centres;
  double first_offset = 0;
  for (int label = 1; label <= count; ++label) {
    if (sums[label - 1][9] == 0) continue;
    Square c = mean_of(sums[label - 1]);
    const auto cofactor = [&c](int i, int j) {
      return c[(i + 1) % 3][(j + 1) % 3] * c[(i + 2) % 3][(j + 2) % 3] -
             c[(i + 1) % 3][(j + 2) % 3] * c[(i + 2) % 3][(j + 1) % 3];
    };
    const auto determinant = [&] {
      return (c[0][0] * cofactor(0, 0) + c[0][1] * cofactor(0, 1) + c[0][2] * cofactor(0, 2))
          .real();
    };
    // The mean of one or two single looks is singular, and rounding can make it worse.
    const double rounding = 2e-7 * (c[0][0] + c[1][1] + c[2][2]).real();
    const double minors = (cofactor(0, 0) + cofactor(1, 1) + cofactor(2, 2)).real();
    const bool singular = determinant() <= rounding * std::abs(minors);
    for (int i = 0; singular && i < 3; ++i) c[i][i] += rounding;
    const double volume = determinant();
    if (!(volume > 0)) continue;
    for (int e = 0; e < 9; ++e) {
      const auto [i, j] = std::minmax({e / 3, e % 3});
      const std::complex<double> inverse = cofactor(j, i) / volume;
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

ClassifyKernel kernel_on(const std::byte* input, Index pixels, const Centres& centres) {
  const Index pitch = MatrixStore::plane_pitch(pixels);
  return {Field<float>().in(input), pitch,
          Field<std::uint8_t>{9 * pitch * Index{sizeof(float)}}.in(input), pixels, centres};
}

/// One trip through the store, whose rows are its tiles. It is its own sink, and adds up their
/// sums.
class Round final : public Computation, public Sink {
 public:
  Round(const MatrixStore& store, Index pixels, const Centres& centres, bool split)
      : store_(store), pixels_(pixels), centres_(centres), split_(split) {}

  [[nodiscard]] Layout layout() const override {
    const Index tiles = divide_up(pixels_, kTilePixels);
    return {tiles,
            {{"tile", tiles}, {"sum", kTileSums}},
            {{"sums", ElementType::float64, {"tile", "sum"}}}};
  }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    return {MatrixStore::bytes(tiling.rows * kTilePixels),
            tiling.rows * kTileSums * Index{sizeof(double)}};
  }

  /// A GPU needs hundreds of tiles to be busy.
  [[nodiscard]] Tiling preferred_tiling(Device& device, Index /*budget*/) const override {
    return {device.backend() == Backend::cpu ? std::max(8, 4 * device.processors())
                                             : 5 * device.processors(),
            1};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& /*device*/) const override {
    return [this](Range tiles, Index /*step*/, std::byte* input) -> Step {
      const Range pixels{tiles.begin * kTilePixels, std::min(tiles.end * kTilePixels, pixels_)};
      store_.read(pixels, input);
      const auto compute = [this, pixels](const StepMemory& memory, Stream& stream) {
        ClassifyKernel kernel = kernel_on(memory.input, pixels.size(), centres_);
        kernel.split = split_;
        kernel.sums = Field<double>().in(memory.output);
        launch(stream, kernel);
      };
      return {MatrixStore::bytes(pixels.size()), compute, {{{0, tiles, {0, kTileSums}}}}};
    };
  }

  void write(const Block& block, const std::byte* data) override {
    const double* values = Field<double>().in(data);
    for (Index i = 0; i < block.elements(); ++i)
      sums_[i % kTileSums / kClassSums][i % kClassSums] += values[i];
  }

  [[nodiscard]] const Sums& sums() const { return sums_; }

 private:
  const MatrixStore& store_;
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
    layout.datasets.assign(2, labels);
    layout.datasets[0].name = "class8";
    layout.datasets[1].name = "class16";
    return layout;
  }

  [[nodiscard]] Footprint footprint(Tiling tiling, Device& /*device*/) const override {
    const Index pixels = capped_product(tiling.rows, columns_);
    return {MatrixStore::bytes(pixels), 2 * pixels};
  }

  [[nodiscard]] Tiling preferred_tiling(Device& device, Index budget) const override {
    if (device.backend() == Backend::cpu) return Computation::preferred_tiling(device, budget);
    return {divide_up(2 * kMiB, columns_), 1};
  }

  [[nodiscard]] StepReader start(Tiling /*tiling*/, Device& /*device*/) const override {
    return [this](Range rows, Index /*step*/, std::byte* input) -> Step {
      const Index pixels = rows.size() * columns_;
      classifier_.store_.value().read({rows.begin * columns_, rows.end * columns_}, input);
      const auto compute = [this, pixels](const StepMemory& memory, Stream& stream) {
        for (const Index set : {0, 1}) {
          ClassifyKernel kernel = kernel_on(memory.input, pixels, classifier_.sets_[set].centres);
          kernel.labels = Field<std::uint8_t>{set * pixels}.in(memory.output);
          launch(stream, kernel);
        }
      };
      return {MatrixStore::bytes(pixels),
              compute,
              {{{0, rows, {0, columns_}}, 0}, {{1, rows, {0, columns_}}, pixels}}};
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

void Classifier::learn(Index iterations, ThreadPool& pool, const Run& run) {
  run(*seeding_, store_.emplace(size_, scratch_, pool));
  const auto sums_for = [&](const Centres& centres, bool split) {
    Round round(*store_, size_.rows * size_.columns, centres, split);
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
      for (const auto& row : mean_of(set.sums[i]))
        means.insert(means.end(), row.begin(), row.end());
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
