#include <fcntl.h>

#include "io/block_runs.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/read/dataset_source.hpp"
#include "io/hdf5/write/compressed_sink.hpp"
#include "io/hdf5/write/skeleton.hpp"
#include "io/publish/output.hpp"

namespace gpuproc {
namespace {

using hdf5::OutputFile;

constexpr Index kLeastMetadata = 4 * kKiB;

/// HDF5 lays the file out and is done; values then go straight to their offsets, without its lock.
class ContiguousSink final : public Sink {
 public:
  ContiguousSink(const StagedPath& staged, const OutputFile& file, Layout layout)
      : layout_(std::move(layout)),
        raw_(staged.temporary(), O_WRONLY, Fault::output, staged.target()),
        will_sync_(staged.will_sync()) {
    const auto contiguous = [](const Dataset& /*dataset*/) {
      H5::DSetCreatPropList storage;
      storage.setAllocTime(H5D_ALLOC_TIME_EARLY);
      storage.setFillTime(H5D_FILL_TIME_NEVER);
      return storage;
    };
    std::vector<Index> sizes;
    file.guarded([&](H5::H5File& open) {
      for (const H5::DataSet& dataset : hdf5::write_skeleton(open, layout_, contiguous)) {
        sizes.push_back(static_cast<Index>(dataset.getStorageSize()));
        offsets_.push_back(sizes.back() == 0 ? 0 : static_cast<Index>(dataset.getOffset()));
      }
    });
    file.flush();
    for (std::size_t i = 0; i < sizes.size(); ++i) raw_.reserve(offsets_[i], sizes[i]);
  }

  void write(const Block& block, const std::byte* data) override {
    const Index size = size_of(layout_.datasets.at(block.dataset).type);
    for_each_run(layout_, block, data, [&](Range run, const std::byte* values) {
      const Index offset = offsets_[block.dataset] + run.begin * size;
      raw_.write(offset, run.size() * size, values);
      if (will_sync_ && run.size() * size >= kMiB && run.size() == block.elements()) {
        raw_.start_sync(offset, run.size() * size);
      }
    });
  }

  void close() override { raw_.close(); }

 private:
  Layout layout_;
  PosixFile raw_;
  bool will_sync_;
  std::vector<Index> offsets_;
};

std::unique_ptr<Sink> make_sink(const StagedPath& staged, const std::shared_ptr<OutputFile>& file,
                                const Layout& layout, WriteOptions options, ThreadPool& pool) {
  if (!options.gzip_level) return std::make_unique<ContiguousSink>(staged, *file, layout);
  return hdf5::compressed_sink(staged, file, layout, *options.gzip_level, pool);
}

class WrittenHdf5 final : public WrittenOutput {
 public:
  WrittenHdf5(const StagedPath& staged, WriteOptions options, ThreadPool& pool)
      : staged_(staged),
        options_(options),
        context_(std::make_shared<ReadContext>(pool)),
        file_(std::make_shared<OutputFile>(staged, OutputFile::Mode::extend)) {}

  SourcePtr open(const std::string& name) override {
    return file_->guarded([&](H5::H5File& file) {
      const StoredArray stored = hdf5::make_source(std::make_shared<hdf5::OpenDataset>(
          hdf5::Id(H5Dopen2(file.getId(), name.c_str(), H5P_DEFAULT)),
          staged_.target().string() + ":/" + name, context_));
      context_->cache.add_demand(stored.demand);
      return stored.source;
    });
  }

  Attributes attributes(const std::string& name) override {
    return file_->guarded([&](H5::H5File& file) {
      return hdf5::read_attributes(*hdf5::Id(H5Oopen(file.getId(), name.c_str(), H5P_DEFAULT)));
    });
  }

  std::unique_ptr<Sink> add(const Layout& layout) override {
    return make_sink(staged_, file_, layout, options_, context_->pool);
  }

 private:
  const StagedPath& staged_;
  WriteOptions options_;
  ContextPtr context_;
  std::shared_ptr<OutputFile> file_;
};

}  // namespace

Index least_hdf5_bytes(const Layout& layout, WriteOptions options) {
  constexpr Index kBestRatio = 1032;  // The most that deflate can compress.
  Index bytes = layout.bytes() + layout.later_pass_bytes;
  if (options.gzip_level.value_or(0) > 0) bytes /= kBestRatio;
  for (const Axis& axis : layout.axes) {
    if (axis.value) bytes = std::min(kHuge, bytes + capped_product(axis.size, size_of(axis.type)));
  }
  return bytes + kLeastMetadata;
}

std::unique_ptr<Sink> create_hdf5(const StagedPath& staged, const Layout& layout,
                                  WriteOptions options, ThreadPool& pool) {
  require_room(staged, least_hdf5_bytes(layout, options));
  const auto file = std::make_shared<OutputFile>(staged, OutputFile::Mode::create);
  return make_sink(staged, file, layout, options, pool);
}

std::unique_ptr<WrittenOutput> reopen_hdf5(const StagedPath& staged, WriteOptions options,
                                           ThreadPool& pool) {
  return std::make_unique<WrittenHdf5>(staged, options, pool);
}

}  // namespace gpuproc
