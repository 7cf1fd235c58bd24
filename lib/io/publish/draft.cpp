#include "io/publish/draft.hpp"

namespace gpuproc {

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
