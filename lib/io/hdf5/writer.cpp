#include <fcntl.h>

#include "io/container.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/dataset_source.hpp"
#include "io/hdf5/skeleton.hpp"
#include "io/hdf5/types.hpp"
#include "io/output.hpp"

namespace gpuproc {
namespace {

constexpr Index kMetadataBytes = 64 * kKiB;

std::string context_of(const StagedPath& staged) {
  return "cannot write " + staged.target().string();
}

/// Calls write(flat elements, data) for each stretch of `block` that is contiguous in its dataset.
template <class Write>
void for_each_stretch(const Layout& layout, const Block& block, const std::byte* data,
                      const Write& write) {
  const Dataset& dataset = layout.datasets.at(block.dataset);
  const Runs runs({block.entries.end, layout.entry_length(dataset)},
                  matrix_box(block.entries, block.columns));
  for (Index run = 0; run < runs.count(); ++run) {
    write(Range{runs.offset(run), runs.offset(run) + runs.length()},
          data + run * runs.length() * size_of(dataset.type));
  }
}

/// HDF5 lays the file out and is done; values then go straight to their offsets, without its lock.
class ContiguousSink final : public Sink {
 public:
  ContiguousSink(const StagedPath& staged, H5::H5File& file, Layout layout)
      : layout_(std::move(layout)),
        raw_(staged.temporary(), O_WRONLY, Fault::output, staged.target()) {
    const auto contiguous = [](const Dataset& /*dataset*/) {
      H5::DSetCreatPropList storage;
      storage.setAllocTime(H5D_ALLOC_TIME_EARLY);
      storage.setFillTime(H5D_FILL_TIME_NEVER);
      return storage;
    };
    for (const H5::DataSet& dataset : hdf5::write_skeleton(file, layout_, contiguous)) {
      const auto bytes = static_cast<Index>(dataset.getStorageSize());
      offsets_.push_back(bytes == 0 ? 0 : static_cast<Index>(dataset.getOffset()));
      raw_.reserve(offsets_.back(), bytes);
    }
    file.flush(H5F_SCOPE_LOCAL);
  }

  void write(const Block& block, const std::byte* data) override {
    const Index size = size_of(layout_.datasets.at(block.dataset).type);
    for_each_stretch(layout_, block, data, [&](Range flat, const std::byte* values) {
      raw_.write(offsets_[block.dataset] + flat.begin * size, flat.size() * size, values);
    });
  }

  void close() override { raw_.close(); }

 private:
  Layout layout_;
  PosixFile raw_;
  std::vector<Index> offsets_;
};

class CompressedSink final : public Sink {
 public:
  CompressedSink(const StagedPath& staged, H5::H5File& file, Layout layout, int level)
      : layout_(std::move(layout)), context_(context_of(staged)), file_(hdf5::hold(file)) {
    const auto chunked = [&](const Dataset& dataset) {
      H5::DSetCreatPropList storage;
      const Shape shape = layout_.shape(dataset);
      if (shape.empty() || element_count(shape) == 0) return storage;
      std::vector<hsize_t> chunk(shape.size());
      Index room = 512 * kKiB / size_of(dataset.type);
      for (Index axis = length_of(shape) - 1; axis >= 0; --axis) {
        chunk[axis] = std::clamp<Index>(room, 1, shape[axis]);
        room /= shape[axis];
      }
      storage.setChunk(static_cast<int>(chunk.size()), chunk.data());
      storage.setShuffle();
      storage.setDeflate(level);
      return storage;
    };
    for (const H5::DataSet& dataset : hdf5::write_skeleton(file, layout_, chunked)) {
      datasets_.push_back(hdf5::hold(dataset));
    }
  }

  void write(const Block& block, const std::byte* data) override {
    const Dataset& dataset = layout_.datasets.at(block.dataset);
    const H5::DataSet& stored = *datasets_.at(block.dataset);
    for_each_stretch(layout_, block, data, [&](Range flat, const std::byte* values) {
      for_each_box(layout_.shape(dataset), flat, [&](const Box& box, Index before) {
        hdf5::guarded(Fault::output, context_, [&] {
          stored.write(values + before * size_of(dataset.type), stored.getDataType(),
                       hdf5::make_space(box.count), hdf5::select(stored, box));
        });
      });
    });
  }

  void close() override {
    hdf5::guarded(Fault::output, context_, [this] { file_->flush(H5F_SCOPE_LOCAL); });
    datasets_.clear();
    file_.reset();
  }

 private:
  Layout layout_;
  std::string context_;
  hdf5::Held<H5::H5File> file_;
  std::vector<hdf5::Held<H5::DataSet>> datasets_;
};

std::unique_ptr<Sink> make_sink(const StagedPath& staged, H5::H5File& file, const Layout& layout,
                                WriteOptions options) {
  if (!options.gzip_level) return std::make_unique<ContiguousSink>(staged, file, layout);
  return std::make_unique<CompressedSink>(staged, file, layout, *options.gzip_level);
}

class Hdf5Results final : public Results {
 public:
  Hdf5Results(const StagedPath& staged, WriteOptions options, ThreadPool& pool)
      : staged_(staged), options_(options), pool_(pool), file_(guarded([&] {
          return hdf5::hold(H5::H5File(staged.temporary().c_str(), H5F_ACC_RDWR));
        })) {}

  SourcePtr open(const std::string& name) override {
    return guarded([&] {
      const H5::DataSet dataset = file_->openDataSet(name);
      return hdf5::make_source(
          dataset,
          {staged_.target().string() + ":/" + name, hdf5::shape_of(dataset.getSpace()),
           hdf5::encoding_of(dataset.getDataType()).value()},
          pool_);
    });
  }

  Attributes attributes(const std::string& name) override {
    return guarded([&] {
      return name == "/" ? hdf5::read_attributes(file_->openGroup(name))
                         : hdf5::read_attributes(file_->openDataSet(name));
    });
  }

  std::unique_ptr<Sink> add(const Layout& layout) override {
    return guarded([&] { return make_sink(staged_, *file_, layout, options_); });
  }

 private:
  template <class Calls>
  std::invoke_result_t<Calls> guarded(const Calls& calls) const {
    return hdf5::guarded(Fault::output, context_of(staged_), calls);
  }

  const StagedPath& staged_;
  WriteOptions options_;
  ThreadPool& pool_;
  hdf5::Held<H5::H5File> file_;
};

}  // namespace

std::unique_ptr<Sink> create_hdf5(const StagedPath& staged, const Layout& layout,
                                  WriteOptions options, ThreadPool& /*pool*/) {
  const Index known = options.gzip_level ? 0 : layout.bytes() + layout.final_pass_bytes;
  require_room(staged, known + kMetadataBytes);
  return hdf5::guarded(Fault::output, context_of(staged), [&] {
    H5::H5File file(staged.temporary().c_str(), H5F_ACC_EXCL);
    return make_sink(staged, file, layout, options);
  });
}

std::unique_ptr<Results> reopen_hdf5(const StagedPath& staged, WriteOptions options,
                                     ThreadPool& pool) {
  return std::make_unique<Hdf5Results>(staged, options, pool);
}

}  // namespace gpuproc
