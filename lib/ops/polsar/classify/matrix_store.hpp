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

  /// What read() fills for so many pixels.
  struct Buffer {
    explicit Buffer(Index pixels);

    Field<float, 2> t3;  ///< (element, pixel), with some room after each plane.
    Field<std::uint8_t> seeds;
    Index bytes = 0;
  };

  /// Pixels count along the rows, through the whole image.
  void read(Range pixels, std::byte* buffer) const;

 private:
  Extent size_;
  Buffer whole_;  // The file is laid out as a buffer for all pixels.
  ThreadPool& pool_;
  std::unique_ptr<PosixFile> file_;
  std::vector<std::uint8_t> seeds_;  // Of the rows that are being written.
};

}  // namespace gpuproc::polsar
