#pragma once

#include "job/session.hpp"

namespace gpuproc {

/// The one path of every job: validate, open, choose a route, claim the outputs, run the passes.
/// Front ends call it through a Session.
[[nodiscard]] Publish compute_job(const Request& request, Session& session,
                                  const Callbacks& callbacks);

}  // namespace gpuproc
