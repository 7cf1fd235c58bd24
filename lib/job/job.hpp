#pragma once

#include "job/session.hpp"

namespace gpuproc {

/// Throws UsageError unless the request has as many inputs as its operation takes.
[[nodiscard]] const std::vector<Place>& counted_inputs(const Request& request);

/// The one path of every job: validate, open, choose a route, claim the outputs, run the passes.
/// Front ends call it through a Session.
[[nodiscard]] Publish compute_job(const Request& request, Session& session,
                                  const Callbacks& callbacks);

}  // namespace gpuproc
