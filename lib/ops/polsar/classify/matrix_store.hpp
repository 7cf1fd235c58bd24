#pragma once

#include <filesystem>

#include "io/posix_file.hpp"
#include "kernels/classify/kernel.hpp"
#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

/// The computation whose output a MatrixStore takes: T3, the seeds, and what those come from.
[[nodiscard]] std::unique_ptr<Computation> make_seeding(const Scene& scene,
                                                        const Averaging& averaging);

/// A scene's averaged T3 and seeds, so that no round of a classification filters or inflates the
/// scene again. They are on the GPU if it has room, and otherwise in a nameless file, of which the
/// system keeps as much in memory as it can.
class MatrixStore final : public Sink {
 public:
  /// Returns `folder`, or without one TMPDIR, or else /var/tmp. Throws OutputError unless it has
  /// room.
  [[nodiscard]] static std::filesystem::path choose_folder(std::filesystem::path folder,
                                                           Extent size);

  /// It uses `on_device` unless that is null: room for a Buffer of all pixels.
  MatrixStore(Extent size, const std::filesystem::path& folder, gpuproc::Buffer on_device,
              ThreadPool& pool);

  [[nodiscard]] Delivery delivery(Index dataset) const override;
  void write(const Block& block, const std::byte* data) override;
  void write_on_device(const Block& block, const std::byte* data, Stream& stream) override;

  /// What read() fills for so many pixels.
  struct Buffer {
    explicit Buffer(Index pixels);

    Field<float, 2> t3;  ///< (element, pixel), with some room after each plane.
    Field<std::uint8_t> seeds;
    Index bytes = 0;
  };

  [[nodiscard]] bool is_on_device() const { return on_device_ != nullptr; }
  /// What a step's input buffer needs for so many pixels.
  [[nodiscard]] Index input_bytes(Index pixels) const {
    return on_device_ ? 0 : Buffer(pixels).bytes;
  }
  /// Fills a step's input buffer. Pixels count along the rows, through the whole image.
  void read(Range pixels, std::byte* input) const;
  /// A kernel for those pixels, without its centres and its output.
  [[nodiscard]] ClassifyKernel kernel_on(Range pixels, const StepMemory& memory) const;

 private:
  /// The bytes of a block's place.
  [[nodiscard]] Range place_of(const Block& block) const;

  Extent size_;
  Buffer whole_;  // The store is laid out as a buffer for all pixels.
  ThreadPool& pool_;
  gpuproc::Buffer on_device_;
  std::unique_ptr<PosixFile> file_;
};

}  // namespace gpuproc::polsar
