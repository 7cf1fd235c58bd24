#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/console.hpp"
#include "job/session.hpp"
#include "ops/catalogue.hpp"
#include "selftest/verdicts.hpp"

namespace gpuproc {
namespace {

int print_checks(const Checks& checks, Device& device, ConsoleOptions console) {
  const SelftestReport report = run_checks(checks, device, [console](const Verdict& verdict) {
    if (!console.json && !(console.quiet && verdict.passed())) print_line(verdict.line());
  });
  print_line(console.json ? Json(report.json).text() : report.summary);
  return report.failed == 0 ? 0 : 1;
}

}  // namespace

int run_selftest(Arguments& arguments, const Words& words) {
  SessionOptions hardware;
  ConsoleOptions console;
  std::string only;
  OptionTable& table = arguments.table();
  table.text("only", "TEXT", only, "Run just the checks with TEXT in their name");
  console.declare_json(table);
  console.declare_quiet(table, "Print only failures and the total");
  hardware.declare_device(table);
  hardware.declare_threads(table);

  Request map{.operation = &index_map()};
  const std::unique_ptr<Task> task = map.make_task();
  std::string out;
  OptionTable& of_map = arguments.table();
  of_map.section("Index map");
  task->declare(of_map);
  table.section("Index map");
  table.path("out", "FILE", out, "Gets /X (column), /Y (row) and /M (row-major index)");
  table.flag("overwrite", map.job.overwrite, "Replace an existing FILE");
  if (!arguments.parse(words)) return 0;

  map.options = of_map.given();
  map.output = {out};
  if (map.options.empty() != out.empty()) {
    throw UsageError("--index-map and --out go together, and --block needs them");
  }
  if (!out.empty() && !only.empty()) throw UsageError("--only excludes --index-map");
  console.set_log_level();
  Session session(hardware);
  if (out.empty()) return print_checks(checks_named(only), session.device(), console);
  const Report report = session.run(map, {stderr_log()});
  if (console.json) print_line(Json(report.facts).text());
  return 0;
}

}  // namespace gpuproc
