#include "job/outcome.hpp"

#include "io/parts/part_file.hpp"

namespace gpuproc {
namespace {

std::vector<std::string> describe_plan(const Outcome& outcome, const Session& session) {
  const auto& [request, route, layout, totals, rows, pass_facts] = outcome;
  std::vector<std::string> lines;
  lines.reserve(layout.datasets.size() + 1);
  for (const Dataset& dataset : layout.datasets) {
    lines.push_back(fmt::format("/{} {} {}", dataset.name, to_string(layout.shape(dataset)),
                                to_string(native_encoding(dataset.type))));
  }
  const std::string size = format_size(output_bytes(request, route, layout));
  lines.push_back(
      !rows ? fmt::format("{} from {} parts", size, route.parts->count)
            : fmt::format("{} in {} chunks of up to {} rows on {}, with {} of working memory", size,
                          totals.chunk_count, totals.chunk_rows, session.device().name(),
                          format_size(totals.working_bytes)));
  return lines;
}

}  // namespace

Json input_names(const Request& request) {
  Json::Array names;
  for (const Place& input : request.inputs) names.emplace_back(input.path.string());
  if (request.operation->inputs == Operation::InputCount::several) return names;
  return names.empty() ? Json("") : names.front();
}

Index output_bytes(const Request& request, const Route& route, const Layout& layout) {
  if (!route.skipped.empty()) return 0;
  Index bytes = request.job.shard ? 0 : layout.later_pass_bytes;
  if (request.is_merge() || !route.parts) return bytes + layout.bytes();
  for (const Index part : route.to_compute.wanted)
    bytes += bytes_in_part(layout, *route.parts, part);
  return bytes;
}

Report make_report(const Outcome& outcome, const Session& session) {
  const auto& [request, route, layout, totals, rows, pass_facts] = outcome;
  const bool skipped = !route.skipped.empty();
  Json::Object facts{{"status", skipped               ? "skipped"
                                : request.job.dry_run ? "dry-run"
                                                      : "ok"},
                     {"command", request.command()}};
  if (!request.is_merge()) facts.push_back({"input", input_names(request)});
  append(facts, {{"output", request.output.path.string()},
                 {"output_bytes", output_bytes(request, route, layout)}});
  if (!request.is_merge()) {
    append(facts, {{"device", session.device().name()},
                   {"chunk_count", totals.chunk_count},
                   {"chunk_rows", totals.chunk_rows},
                   {"working_bytes", totals.working_bytes},
                   {"read_seconds", totals.seconds.read},
                   {"compute_seconds", totals.seconds.compute},
                   {"write_seconds", totals.seconds.write}});
  }
  if (rows && !skipped) append(facts, rows->summary());
  append(facts, pass_facts);
  if (route.parts) {
    append(facts, {{"job_hash", route.parts->hash},
                   {"part_count", route.parts->count},
                   {"parts_computed", length_of(route.to_compute.wanted)}});
  }
  if (route.parts && request.job.shard) {
    append(facts, {{"part", request.job.shard->index},
                   {"part_file", route.parts->path(request.job.shard->index).string()}});
  }
  return {facts, request.job.dry_run && !skipped ? describe_plan(outcome, session)
                                                 : std::vector<std::string>()};
}

std::string describe_result(const Outcome& outcome) {
  const auto& [request, route, layout, totals, rows, pass_facts] = outcome;
  if (request.job.dry_run || !route.skipped.empty()) return "";
  const std::string output = request.output.path.string();
  if (request.job.shard) return route.parts->path(request.job.shard->index);
  if (route.assembly == Route::Assembly::none) return "the parts that " + output + " lacked";
  const std::string size = format_size(layout.bytes() + layout.later_pass_bytes);
  if (!route.parts) {
    return fmt::format("{} ({}, {} chunk{})", output, size, totals.chunk_count,
                       totals.chunk_count == 1 ? "" : "s");
  }
  return fmt::format("{} ({}, {} {} parts)", output, size,
                     route.assembly == Route::Assembly::copy ? "copied from" : "a view of",
                     route.parts->count);
}

}  // namespace gpuproc
