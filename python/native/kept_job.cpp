#include "python/native/kept_job.hpp"

namespace gpuproc::python {

KeptJob::~KeptJob() {
  session_->queue(SessionThread::Task([job = job_](Session& /*session*/) { job->reset(); }));
}

std::unique_ptr<BackgroundJob> KeptJob::open(const Request& request,
                                             const std::string& findings) const {
  const auto work = [job = job_, request, findings](Session& session, const Callbacks& callbacks) {
    return job->emplace(request, findings, session, callbacks).outline(request.output, callbacks);
  };
  return std::make_unique<BackgroundJob>(session_, work, fetches_);
}

std::unique_ptr<BackgroundJob> KeptJob::compute(Index begin, Index end, const Place& output) const {
  const auto work = [job = job_, begin, end, output](Session& /*session*/,
                                                     const Callbacks& callbacks) {
    return job->value().compute({begin, end}, output, callbacks);
  };
  return std::make_unique<BackgroundJob>(session_, work, fetches_);
}

}  // namespace gpuproc::python
