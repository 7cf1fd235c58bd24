#include "apps/gpuproc/job_arguments.hpp"

namespace gpuproc {
namespace {

Report run_with_progress_bar(const JobArguments& job) {
  // Never destroyed: the process is about to end, and the system frees it all faster.
  static Session& session = *new Session(job.session);
  ProgressBar bar;
  return session.run(job.request, {stderr_log(), [&bar](double fraction) { bar.show(fraction); }});
}

}  // namespace

int run_job(const Operation* operation, Arguments& arguments, const Words& words) {
  JobArguments job{.request = {.operation = operation}};
  if (!job.parse(arguments, words)) return 0;
  const Report report = run_with_progress_bar(job);
  if (job.console.json) {
    print_line(Json(report.facts).text());
  } else {
    for (const std::string& line : report.plan) print_line(printable(line));
  }
  return 0;
}

}  // namespace gpuproc
