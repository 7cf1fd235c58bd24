#pragma once

#include <filesystem>

#include "io/posix_file.hpp"
#include "ops/polsar/matrices/averaging.hpp"

namespace gpuproc::polsar {

/// The computation whose output a MatrixStore takes: T3, and entropy, anisotropy and alpha.
[[nodiscard]] std::unique_ptr<Computation> make_seeding(const Scene& scene,
                                                        const Averaging& averaging);

/// A scene's averaged T3 and seeds in a nameless file, so that no round of a classification filters
/// or inflates the scene again. The system keeps as much of it in memory as there is room for.
class MatrixStore final : public Sink {
 public:
  /// Without a `folder`, that of TMPDIR, or else /var/tmp. Throws OutputError unless it has room.
  [[nodiscard]] static std::filesystem::path choose_folder(std::filesystem::path folder,
                                                           Extent size);

  MatrixStore(Extent size, const std::filesystem::path& folder, ThreadPool& pool);

  void write(const Block& block, const std::byte* data) override;

  /// What read() fills for so many pixels: a plane for each element, and then the seeds.
  [[nodiscard]] static Index plane_pitch(Index pixels) { return round_up(pixels, 32) | 32; }
  [[nodiscard]] static Index bytes(Index pixels) {
    return capped_product(plane_pitch(pixels), kPixelBytes);
  }
  /// Pixels count along the rows, through the whole image.
  void read(Range pixels, std::byte* buffer) const;

 private:
  static constexpr Index kPixelBytes = 9 * sizeof(float) + 1;

  Extent size_;
  Index pixels_;
  ThreadPool& pool_;
  std::unique_ptr<PosixFile> file_;
  std::vector<std::uint8_t> seeds_;  // Of the rows that are being written.
};

}  // namespace gpuproc::polsar
