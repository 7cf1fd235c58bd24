#pragma once

#include <optional>

#include "io/format.hpp"
#include "io/publish/output.hpp"

namespace gpuproc {

/// The disk space that Draft::create() asks for. Throws as that does if `format` cannot be written.
[[nodiscard]] Index least_bytes(const Format& format, const Layout& layout, WriteOptions writing);

/// An output of any format while it is being written. Nobody sees it before publish().
class Draft {
 public:
  /// Claims the name of `target`. Throws OutputError.
  Draft(const Format& format, Place target, PublishOptions publishing, WriteOptions writing,
        ThreadPool& pool);

  [[nodiscard]] std::unique_ptr<Sink> create(const Layout& layout) const {
    return format_.create(*this, layout);
  }
  [[nodiscard]] std::unique_ptr<WrittenOutput> reopen() const;
  /// See StagedPath::publish().
  void publish(const std::vector<std::filesystem::path>& obsolete);

  /// Where it can be read in the meantime.
  [[nodiscard]] Place place() const { return staged_ ? Place{staged_->temporary()} : target_; }
  /// Only for formats that are files.
  [[nodiscard]] const StagedPath& staged() const { return staged_.value(); }
  [[nodiscard]] WriteOptions writing() const { return writing_; }
  [[nodiscard]] ThreadPool& pool() const { return pool_; }

 private:
  const Format& format_;
  Place target_;
  WriteOptions writing_;
  ThreadPool& pool_;
  std::optional<StagedPath> staged_;
};

}  // namespace gpuproc
