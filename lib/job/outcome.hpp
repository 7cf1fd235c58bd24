#pragma once

#include "job/route.hpp"

/// What a job says of itself, in its report and its log.
namespace gpuproc {

struct Outcome {
  const Request& request;
  const Route& route;
  const Layout& layout;
  const Totals& totals;
  const Computation* rows;  ///< Null in a merge, and if OUT was complete.
  const Attributes& pass_facts;
};

/// The path as it was given; a list of them if the operation takes several.
[[nodiscard]] Json input_names(const Request& request);
/// The size of the datasets that the job writes.
[[nodiscard]] Index output_bytes(const Request& request, const Route& route, const Layout& layout);

[[nodiscard]] Report make_report(const Outcome& outcome, const Session& session);
/// For the log: what was written, if anything was.
[[nodiscard]] std::string describe_result(const Outcome& outcome);

}  // namespace gpuproc
