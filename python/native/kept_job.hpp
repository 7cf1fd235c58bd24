#pragma once

#include "job/open_job.hpp"
#include "python/native/background_job.hpp"

namespace gpuproc::python {

/// An OpenJob that is opened, used and ended on its session's thread.
class KeptJob {
 public:
  KeptJob(std::shared_ptr<SessionThread> session, std::shared_ptr<FetchQueue> fetches)
      : session_(std::move(session)), fetches_(std::move(fetches)) {}
  KeptJob(const KeptJob&) = delete;
  KeptJob& operator=(const KeptJob&) = delete;
  ~KeptJob();

  /// Leaves the outline in the request's output.
  [[nodiscard]] std::unique_ptr<BackgroundJob> open(const Request& request,
                                                    const std::string& findings) const;
  [[nodiscard]] std::unique_ptr<BackgroundJob> compute(Index begin, Index end,
                                                       const Place& output) const;

 private:
  std::shared_ptr<SessionThread> session_;
  std::shared_ptr<FetchQueue> fetches_;
  std::shared_ptr<std::optional<OpenJob>> job_ = std::make_shared<std::optional<OpenJob>>();
};

}  // namespace gpuproc::python
