#include "io/hdf5/read/kept_file.hpp"

#include <utility>
#include <vector>

#include "io/hdf5/read/open_file.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc::hdf5 {
namespace {

constexpr Index kMostKeptOpen = 12;

/// The files that each job keeps open, with the latest last. The library's lock guards this.
std::map<const ReadContext*, std::vector<KeptFile*>> kept_open;

}  // namespace

KeptFile::KeptFile(std::filesystem::path path, ContextPtr context)
    : path_(std::move(path)), context_(std::move(context)), file_(open_file(path_)) {
  const auto lock = lock_library();
  note_use();
}

KeptFile::~KeptFile() {
  const auto lock = lock_library();
  std::vector<KeptFile*>& files = kept_open[context_.get()];
  std::erase(files, this);
  if (files.empty()) kept_open.erase(context_.get());
}

void KeptFile::note_use() {
  std::vector<KeptFile*>& files = kept_open[context_.get()];
  std::erase(files, this);
  files.push_back(this);
  if (length_of(files) <= kMostKeptOpen) return;
  files.front()->datasets_.clear();
  files.front()->file_.reset();
  files.erase(files.begin());
}

hid_t KeptFile::id() {
  if (!file_) {
    context_->files.add(path_);
    file_ = open_file(path_);
  }
  note_use();
  return **file_;
}

hid_t KeptFile::dataset(const std::string& path) {
  const hid_t file = id();
  if (!datasets_.contains(path)) {
    const hid_t opened = H5Dopen2(file, path.c_str(), H5P_DEFAULT);
    if (opened < 0)
      throw InputError("{} lost its dataset {} while it was read", path_.string(), path);
    datasets_.emplace(path, Id(opened));
  }
  return *datasets_.at(path);
}

}  // namespace gpuproc::hdf5
