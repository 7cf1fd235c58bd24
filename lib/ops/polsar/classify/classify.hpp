#pragma once

#include <array>

#include "kernels/classify/kernel.hpp"
#include "ops/operation.hpp"
#include "ops/polsar/classify/matrix_store.hpp"

namespace gpuproc::polsar {

/// Runs a computation on a device, into a sink.
using Run = std::function<void(const Computation&, Sink&)>;

/// Unsupervised Wishart classes (Lee et al. 1999): 8 that the entropy-alpha zones seed, and then 16
/// that anisotropy splits from those (Ferro-Famil et al. 2001).
class Classifier {
 public:
  /// `averaging` must give T3. For `scratch`, see MatrixStore::choose_folder().
  Classifier(const Scene& scene, const Averaging& averaging, const std::filesystem::path& scratch);

  /// Refuses a job whose memory would do for only some of the computations of learn().
  void require_memory(PassContext& job) const;
  /// Averages the scene once, and refines each set of classes `iterations` times. It keeps the
  /// averages in `on_device`, which has store_bytes() on the device of `run`, unless that is null.
  void learn(Index iterations, ThreadPool& pool, const Run& run, Buffer on_device = {});
  [[nodiscard]] Index store_bytes() const {
    return MatrixStore::Buffer(size_.rows * size_.columns).bytes;
  }

  /// The row pass, which must run after learn() and while this lives.
  [[nodiscard]] std::unique_ptr<Computation> labelling() const;

  /// Adds each class's mean T3 and number of pixels.
  void write_classes(WrittenOutput& output) const;
  /// The numbers of pixels, for the report.
  [[nodiscard]] Attributes counts() const;

  using Sums = std::array<std::array<double, kClassSums>, kMostClasses>;

 private:
  struct Classes {
    int count;
    Centres centres;  ///< The centres by which the pixels are labelled.
    Sums sums{};      ///< The sums over the pixels with each label.
  };

  class Labelling;

  std::unique_ptr<Computation> seeding_;
  Extent size_;
  std::filesystem::path scratch_;
  std::optional<MatrixStore> store_;
  std::array<Classes, 2> sets_{{{8}, {16}}};
};

[[nodiscard]] Operation classify_operation();

}  // namespace gpuproc::polsar
