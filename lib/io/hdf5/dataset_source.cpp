#include "io/hdf5/dataset_source.hpp"

#include <fcntl.h>

#include "io/raw_source.hpp"

namespace gpuproc::hdf5 {
namespace {

/// Any storage, through the library. It reads the file's own type: the library's conversions are
/// slow, and between compounds with different names they succeed without copying anything.
class LibrarySource final : public Source {
 public:
  LibrarySource(const H5::DataSet& dataset, ArrayInfo info)
      : Source(std::move(info)), dataset_(hold(dataset)) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    const Decoder decode(encoding(), type);
    const Index count = element_count(box.count);
    std::vector<std::byte> stored(decode.is_copy() ? 0 : count * decode.stored_size());
    guarded(Fault::input, "cannot read " + name(), [&] {
      dataset_->read(decode.is_copy() ? out : stored.data(), dataset_->getDataType(),
                     make_space(box.count), select(*dataset_, box));
    });
    if (!decode.is_copy()) decode(stored.data(), count, out);
  }

 private:
  Held<H5::DataSet> dataset_;
};

}  // namespace

SourcePtr make_source(const H5::DataSet& dataset, ArrayInfo info, ThreadPool& pool) {
  const H5::DSetCreatPropList storage = dataset.getCreatePlist();
  if (storage.getLayout() != H5D_CONTIGUOUS || storage.getExternalCount() > 0) {
    return std::make_shared<LibrarySource>(dataset, std::move(info));
  }
  if (dataset.getStorageSize() == 0) throw InputError("{} was never written", info.name);
  // Through an external link, the offset is one in another file.
  auto file = std::make_shared<PosixFile>(dataset.getFileName(), O_RDONLY, Fault::input, info.name);
  return raw_source(std::move(info), std::move(file), static_cast<Index>(dataset.getOffset()),
                    pool);
}

}  // namespace gpuproc::hdf5
