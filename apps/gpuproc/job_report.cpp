#include "apps/gpuproc/job_report.hpp"

#include "core/log.hpp"
#include "core/text.hpp"

namespace gpuproc {

Layout stamped_layout(const Job& job, const Operation& operation, const Device& device) {
  constexpr Index kFormatVersion = 1;
  Layout layout = operation.layout();
  layout.attributes.insert({{"gpuproc_version", version()},
                            {"format_version", kFormatVersion},
                            {"command", job.command->name},
                            {"device", device.name()},
                            {"input", job.options.input}});
  return layout;
}

Json::Object report_of(const char* status, const Job& job, const Device& device,
                       const Totals& totals, Index output_bytes) {
  return {{"status", status},
          {"command", job.command->name},
          {"input", job.options.input},
          {"output", job.options.output},
          {"device", device.name()},
          {"chunk_count", totals.chunk_count},
          {"chunk_rows", totals.chunk_rows},
          {"working_bytes", totals.working_bytes},
          {"output_bytes", output_bytes},
          {"read_seconds", totals.seconds.read},
          {"compute_seconds", totals.seconds.compute},
          {"write_seconds", totals.seconds.write}};
}

Json::Object report_skipped(const Job& job, const Device& device, const std::string& path) {
  log::info("skipped: {} exists", path);
  return report_of("skipped", job, device, {}, 0);
}

Json::Object report_dry_run(const Job& job, const Operation& operation, const Device& device,
                            const Totals& totals, Index output_bytes) {
  if (!job.options.json) {
    const Layout layout = operation.layout();
    std::vector<std::string> lines;  // Printed at once, as a batch's jobs run side by side.
    if (job.options.in_batch) lines.push_back(printable(job.options.output + ":"));
    for (const Dataset& dataset : layout.datasets) {
      lines.push_back(
          printable(fmt::format("/{} {} {}", dataset.name, to_string(layout.shape(dataset)),
                                to_string(native_encoding(dataset.type)))));
    }
    lines.push_back(fmt::format("{} in {} chunks of up to {} rows on {}, with {} of working memory",
                                format_size(output_bytes), totals.chunk_count, totals.chunk_rows,
                                device.name(), format_size(totals.working_bytes)));
    print_line(join(lines, "\n"));
  }
  Json::Object report = report_of("dry-run", job, device, totals, output_bytes);
  append(report, operation.summary());
  return report;
}

Finish finished(Json::Object report) {
  return [report = std::move(report)] { return report; };
}

}  // namespace gpuproc
