#include "ops/polsar/classify/matrix_store.hpp"

#include <unistd.h>

#include <span>

#include "core/packing.hpp"
#include "core/text.hpp"
#include "core/thread_pool.hpp"
#include "io/publish/output.hpp"
#include "io/scratch_file.hpp"
#include "kernels/covariance/kernel.hpp"
#include "kernels/decompose/kernel.hpp"
#include "ops/launch.hpp"

namespace gpuproc::polsar {
namespace {

/// The datasets after the elements of T3.
constexpr Index kSeeds = 9;
constexpr Index kEntropy = 10;
constexpr Index kAnisotropy = 11;
constexpr Index kAlpha = 12;

Field<float> plane_of(const Field<float, 2>& planes, Index plane, Range pixels) {
  return planes.part({plane, plane + 1}).shaped(planes.shape[1]).part(pixels);
}

}  // namespace

std::unique_ptr<Computation> make_seeding(const Scene& scene, const Averaging& averaging) {
  MatrixProducts outputs{.needs_matrices = true};
  for (Index i = 0; i <= kAlpha; ++i) {
    outputs.datasets.push_back({std::to_string(i),
                                i == kSeeds ? ElementType::uint8 : ElementType::float32,
                                {"row", "column"}});
  }
  outputs.launch = [](const Pixels& t3, Index count, const std::vector<PixelField>& fields,
                      std::byte* output, Stream& stream) {
    const auto plane = [&](Index i) { return fields[i].in(output); };
    launch(stream,
           StoreKernel{t3, count, plane(0), false, place_planes(std::span(fields).first(kSeeds))});
    launch(stream,
           ProductKernel{
               kQuadHAlpha, t3, count, 1, {plane(kEntropy), plane(kAnisotropy), plane(kAlpha)}});
    const Field<std::uint8_t> seeds{fields[kSeeds].offset, {count}};
    launch(stream,
           SeedKernel{plane(kEntropy), plane(kAnisotropy), plane(kAlpha), seeds.in(output)});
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
  if (folder.empty()) folder = usual_scratch_folder();
  if (access((folder / ".").c_str(), W_OK) != 0) {
    throw OutputError(About{"scratch"},
                      "cannot create a scratch file in {} (--scratch names another directory): {}",
                      folder.string(), std::generic_category().message(errno));
  }
  const Index bytes = Buffer(size.rows * size.columns).bytes;
  require_room(folder / "(the scratch file; see --scratch)", bytes, bytes);
  return folder;
}

MatrixStore::MatrixStore(Extent size, const std::filesystem::path& folder,
                         gpuproc::Buffer on_device, ThreadPool& pool)
    : size_(size), whole_(size.rows * size.columns), pool_(pool), on_device_(std::move(on_device)) {
  if (on_device_) return;
  const std::string label =
      fmt::format("a scratch file of {} in {} (--scratch names another directory)",
                  format_size(whole_.bytes), folder.string());
  file_ = make_scratch_file(folder, label, About{"scratch"});
  file_->reserve(0, whole_.bytes);
}

Sink::Delivery MatrixStore::delivery(Index dataset) const {
  return {dataset <= kSeeds && !is_on_device(), dataset <= kSeeds && is_on_device()};
}

Range MatrixStore::place_of(const Block& block) const {
  const Range pixels{block.entries.begin * size_.columns, block.entries.end * size_.columns};
  if (block.dataset == kSeeds) return shifted(pixels, whole_.seeds.offset);
  return shifted({0, pixels.size() * Index{sizeof(float)}},
                 plane_of(whole_.t3, block.dataset, pixels).offset);
}

void MatrixStore::write(const Block& block, const std::byte* data) {
  if (block.dataset > kSeeds) return;
  const Range bytes = place_of(block);
  file_->write(bytes.begin, bytes.size(), data);
}

void MatrixStore::write_on_device(const Block& block, const std::byte* data, Stream& stream) {
  const Range bytes = place_of(block);
  stream.copy(on_device_.get() + bytes.begin, data, bytes.size());
}

void MatrixStore::read(Range pixels, std::byte* input) const {
  if (on_device_) return;
  const Buffer into(pixels.size());
  const auto copy = [&](auto stored, auto wanted) {
    file_->read(stored.offset, wanted.in(input).bytes(), input + wanted.offset);
  };
  pool_.for_each(kSeeds + 1, [&](Index plane) {
    if (plane == kSeeds) return copy(whole_.seeds.part(pixels), into.seeds);
    copy(plane_of(whole_.t3, plane, pixels), plane_of(into.t3, plane, {0, pixels.size()}));
  });
}

ClassifyKernel MatrixStore::kernel_on(Range pixels, const StepMemory& memory) const {
  const Buffer buffer = on_device_ ? whole_ : Buffer(pixels.size());
  const std::byte* start = on_device_ ? on_device_.get() : memory.input;
  const Index first = on_device_ ? pixels.begin : 0;
  return {buffer.t3.in(start).data + first, buffer.t3.shape[1], buffer.seeds.in(start).data + first,
          pixels.size()};
}

}  // namespace gpuproc::polsar
