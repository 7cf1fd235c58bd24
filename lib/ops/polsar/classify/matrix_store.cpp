#include "ops/polsar/classify/matrix_store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <span>

#include "core/packing.hpp"
#include "core/text.hpp"
#include "core/thread_pool.hpp"
#include "io/publish/output.hpp"
#include "kernels/classify/kernel.hpp"
#include "kernels/covariance/kernel.hpp"
#include "kernels/decompose/kernel.hpp"
#include "ops/launch.hpp"

namespace gpuproc::polsar {
namespace {

/// The datasets after the elements of T3.
constexpr Index kEntropy = 9;
constexpr Index kAnisotropy = 10;
constexpr Index kAlpha = 11;

Field<float> plane_of(const Field<float, 2>& planes, Index plane, Range pixels) {
  return planes.part({plane, plane + 1}).shaped(planes.shape[1]).part(pixels);
}

/// Zones are numbered as PolSARpro does: low entropy first, and falling alpha within each band.
void add_to_seeds(Index dataset, View<const float> values, std::vector<std::uint8_t>& seeds) {
  seeds.resize(values.size());
  for (Index i = 0; i < values.size(); ++i) {
    const float value = values[i];
    if (dataset == kEntropy) {
      seeds[i] = 1 + (value > 0.5F ? 3 : 0) + (value > 0.9F ? 3 : 0);
    } else if (dataset == kAnisotropy) {
      seeds[i] += value > 0.5F ? kAnisotropic : 0;
    } else {
      constexpr float kAlphas[3][2]{{48, 42}, {50, 40}, {55, 40}};
      const float* bounds = kAlphas[seeds[i] % kAnisotropic / 3];
      seeds[i] += (value <= bounds[0] ? 1 : 0) + (value <= bounds[1] ? 1 : 0);
      if (std::isnan(value)) seeds[i] = 0;
    }
  }
}

}  // namespace

std::unique_ptr<Computation> make_seeding(const Scene& scene, const Averaging& averaging) {
  MatrixProducts outputs{.needs_matrices = true};
  for (Index i = 0; i <= kAlpha; ++i) {
    outputs.datasets.push_back({std::to_string(i), ElementType::float32, {"row", "column"}});
  }
  outputs.launch = [](const Pixels& t3, Index count, const std::vector<PixelField>& fields,
                      std::byte* output, Stream& stream) {
    const auto plane = [&](Index i) { return fields[i].in(output); };
    launch(stream, StoreKernel{t3, count, plane(0), false,
                               place_planes(std::span(fields).first(kEntropy))});
    launch(stream,
           ProductKernel{
               kQuadHAlpha, t3, count, 1, {plane(kEntropy), plane(kAnisotropy), plane(kAlpha)}});
  };
  return make_averaging(scene, averaging, std::move(outputs));
}

MatrixStore::Buffer::Buffer(Index pixels) {
  Packing packing;
  // An odd number of cache lines, so that the planes do not all fall in one cache set.
  t3 = packing.add<float>(9, round_up(pixels, 32) | 32);
  seeds = packing.add<std::uint8_t>(pixels);
  bytes = packing.bytes();
}

std::filesystem::path MatrixStore::choose_folder(std::filesystem::path folder, Extent size) {
  if (const char* named = std::getenv("TMPDIR"); folder.empty() && named != nullptr) folder = named;
  if (folder.empty()) folder = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  if (access((folder / ".").c_str(), W_OK) != 0) {
    throw OutputError(About{"scratch"},
                      "cannot create a scratch file in {} (--scratch names another directory): {}",
                      folder.string(), std::generic_category().message(errno));
  }
  const Index bytes = Buffer(size.rows * size.columns).bytes;
  require_room(folder / "(the scratch file; see --scratch)", bytes, bytes);
  return folder;
}

MatrixStore::MatrixStore(Extent size, const std::filesystem::path& folder, ThreadPool& pool)
    : size_(size), whole_(size.rows * size.columns), pool_(pool) {
  const std::string label =
      fmt::format("a scratch file of {} in {} (--scratch names another directory)",
                  format_size(whole_.bytes), folder.string());
  std::string name = folder / ".gpuproc-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) {
    throw OutputError(About{"scratch"}, "cannot create {}: {}", label,
                      std::generic_category().message(errno));
  }
  unlink(name.c_str());
  file_ = std::make_unique<PosixFile>(descriptor, Fault::output, label);
  ::close(descriptor);
  file_->reserve(0, whole_.bytes);
}

void MatrixStore::write(const Block& block, const std::byte* data) {
  const Range pixels{block.entries.begin * size_.columns, block.entries.end * size_.columns};
  const View<const float> values = Field<float>{0, {pixels.size()}}.in(data);
  if (block.dataset < kEntropy) {
    file_->write(plane_of(whole_.t3, block.dataset, pixels).offset, values.bytes(), data);
  } else if (block.dataset <= kAlpha) {
    add_to_seeds(block.dataset, values, seeds_);
  }
  if (block.dataset == kAlpha) {
    file_->write(whole_.seeds.part(pixels).offset, pixels.size(),
                 std::as_bytes(std::span(seeds_)).data());
  }
}

void MatrixStore::read(Range pixels, std::byte* buffer) const {
  const Buffer into(pixels.size());
  const auto copy = [&](auto stored, auto wanted) {
    file_->read(stored.offset, wanted.in(buffer).bytes(), buffer + wanted.offset);
  };
  pool_.for_each(kEntropy + 1, [&](Index plane) {
    if (plane == kEntropy) return copy(whole_.seeds.part(pixels), into.seeds);
    copy(plane_of(whole_.t3, plane, pixels), plane_of(into.t3, plane, {0, pixels.size()}));
  });
}

}  // namespace gpuproc::polsar
