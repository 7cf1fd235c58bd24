#include <fcntl.h>
#include <hdf5_hl.h>

#include "io/container.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/dataset_source.hpp"
#include "io/hdf5/types.hpp"
#include "io/posix_file.hpp"

namespace gpuproc {
namespace {

std::vector<std::string> filters_of(const H5::DSetCreatPropList& storage) {
  std::vector<std::string> names;
  for (int i = 0; i < storage.getNfilters(); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t id = H5Pget_filter2(storage.getId(), i, nullptr, nullptr, nullptr,
                                           name.size() - 1, name.data(), nullptr);
    names.push_back(name[0] != 0 ? std::string(name.data()) : fmt::format("filter {}", id));
  }
  return names;
}

Entry describe_dataset(const H5::DataSet& dataset, const std::string& path) {
  const H5::DataType type = dataset.getDataType();
  return {.path = path,
          .shape = hdf5::shape_of(dataset.getSpace()),
          .type = hdf5::describe(type),
          .encoding = hdf5::encoding_of(type),
          .filters = filters_of(dataset.getCreatePlist()),
          .is_axis = H5DSis_scale(dataset.getId()) > 0};
}

std::vector<Entry> list_entries(const H5::H5File& file) {
  std::vector<std::string> paths;
  const auto collect = [](hid_t /*root*/, const char* name, const H5L_info_t* /*link*/,
                          void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->push_back(std::string("/") + name);
    return 0;
  };
  hdf5::check(H5Lvisit(file.getId(), H5_INDEX_NAME, H5_ITER_INC, collect, &paths));
  std::vector<Entry> entries;
  for (const std::string& path : paths) {
    if (H5Oexists_by_name(file.getId(), path.c_str(), H5P_DEFAULT) > 0 &&
        file.childObjType(path) == H5O_TYPE_DATASET) {
      entries.push_back(describe_dataset(file.openDataSet(path), path));
    }
  }
  return entries;
}

class Hdf5File final : public Container {
 public:
  Hdf5File(const std::filesystem::path& path, ThreadPool& pool)
      : path_(path), pool_(pool), raw_(path, O_RDONLY, Fault::input, path), size_(raw_.size()) {
    hdf5::guarded(Fault::input, "cannot read " + path_.string(), [this] {
      if (!H5::H5File::isHdf5(path_.c_str())) {
        throw InputError("{} is not an HDF5 file", path_.string());
      }
      file_ = hdf5::hold(H5::H5File(path_.c_str(), H5F_ACC_RDONLY));
      entries_ = list_entries(*file_);
    });
  }

  [[nodiscard]] const std::filesystem::path& path() const override { return path_; }
  [[nodiscard]] const std::vector<Entry>& entries() const override { return entries_; }

  [[nodiscard]] SourcePtr open(const std::string& dataset, ReadOptions /*options*/) const override {
    const std::string name = path_.string() + ":" + dataset;
    return hdf5::guarded(Fault::input, "cannot read " + name, [&] {
      const H5::DataSet stored = file_->openDataSet(dataset);
      const Entry entry = describe_dataset(stored, dataset);
      if (!entry.encoding) {
        throw InputError("{} has the type {}, which is no real or complex layout that we know",
                         name, entry.type);
      }
      if (element_count(entry.shape) == 0) throw InputError("{} is empty", name);
      return hdf5::make_source(stored, {name, entry.shape, *entry.encoding}, pool_);
    });
  }

  [[nodiscard]] Attributes attributes(const std::string& object) const override {
    return hdf5::guarded(Fault::input, "cannot read " + path_.string() + ":" + object, [&] {
      return file_->childObjType(object) == H5O_TYPE_DATASET
                 ? hdf5::read_attributes(file_->openDataSet(object))
                 : hdf5::read_attributes(file_->openGroup(object));
    });
  }

  void verify_unchanged() const override {
    if (raw_.size() != size_) throw InputError("{} changed while it was read", path_.string());
  }

 private:
  std::filesystem::path path_;
  ThreadPool& pool_;
  PosixFile raw_;
  Index size_;
  hdf5::Held<H5::H5File> file_;
  std::vector<Entry> entries_;
};

}  // namespace

ContainerPtr open_hdf5(const std::filesystem::path& path, ThreadPool& pool) {
  return std::make_shared<Hdf5File>(path, pool);
}

}  // namespace gpuproc
