#include "io/publish/draft.hpp"

#include "io/gdal/cog_writer.hpp"
#include "io/polsarpro/writer.hpp"

namespace gpuproc {

Index least_bytes(const Format& format, const Layout& layout, WriteOptions writing) {
  if (&format == &formats::kGeoTiff) return least_cog_bytes(layout);
  if (&format == &formats::kPolsarpro) return least_polsarpro_bytes(layout);
  return least_hdf5_bytes(layout, writing);
}

Draft::Draft(const Format& format, Place target, PublishOptions publishing, WriteOptions writing,
             ThreadPool& pool)
    : format_(format), target_(std::move(target)), writing_(writing), pool_(pool) {
  if (!target_.in_memory()) staged_.emplace(target_.path, std::move(publishing));
}

std::unique_ptr<WrittenOutput> Draft::reopen() const {
  if (format_.reopen == nullptr) {
    throw InternalError("a later pass cannot add to a {} output", format_.name);
  }
  return format_.reopen(*this);
}

void Draft::publish(const std::vector<std::filesystem::path>& obsolete) {
  if (staged_) staged_->publish(obsolete);
}

}  // namespace gpuproc
