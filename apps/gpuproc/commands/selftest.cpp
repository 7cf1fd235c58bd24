#include <cmath>

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/values.hpp"
#include "core/log.hpp"
#include "device/choice.hpp"
#include "ops/selftest/index_map.hpp"

namespace gpuproc {
namespace {

struct Verdict {
  double error = NAN;
  std::string trouble;  ///< Why the check could not finish.
};

/// A check that throws has failed, and the rest still run.
Verdict verdict_of(const Check& check, Device& device) {
  try {
    return {check.run(device)};
  } catch (const std::exception& error) {
    return {.trouble = error.what()};
  }
}

Checks checks_named(const std::string& text) {
  Checks found;
  for (const Command& command : commands()) {
    if (command.checks == nullptr) continue;
    for (Check& check : command.checks()) {
      if (check.name.find(text) != std::string::npos) found.push_back(std::move(check));
    }
  }
  if (found.empty()) throw UsageError("--only: no check has '{}' in its name", text);
  return found;
}

class SelftestCommand final : public Tool {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("--device", "auto|cpu|cuda[:N]", device_, parse_device_choice,
                    "Default auto: a usable GPU, else the CPU");
    arguments.value("--threads", "N", threads_, values::count,
                    "Default: the CPUs this process may use");
    arguments.text("--only", "TEXT", only_, "Run just the checks with TEXT in their name");
    arguments.flag("--json", json_, "Print one JSON object");
    arguments.flag("-q,--quiet", quiet_, "Print only failures and the total");
    arguments.section("Index map");
    arguments.value("--index-map", "ROWSxCOLUMNS", cells_, values::extent,
                    "Instead, write the element that each thread takes");
    arguments.value("--block", "YxX", block_, values::extent,
                    "Threads in a block; default: as the kernels choose");
    arguments.text("--out", "FILE", out_, "Gets /X (column), /Y (row) and /M (row-major index)");
    arguments.flag("--overwrite", overwrite_, "Replace an existing FILE");
    arguments.exclude_each_other("--only", "--index-map");
  }

  int run() override {
    constexpr Index kMostThreads = 4096;
    if (threads_ > kMostThreads) throw UsageError("--threads: the limit is {}", kMostThreads);
    if (cells_.has_value() == out_.empty()) throw UsageError("--index-map and --out go together");
    if (block_ && !cells_) throw UsageError("--block needs --index-map");
    if (quiet_) log::set_level(log::Level::warning);
    const std::unique_ptr<Operation> map =
        cells_ ? make_index_map(*cells_, block_.value_or(block_for(cells_->columns))) : nullptr;

    ThreadPool pool(static_cast<int>(threads_));
    const OpenedDevice opened = open_device(device_, pool);
    log::info("using {} ({})", opened.device->name(), opened.reason);
    if (!map) return run_checks(*opened.device) ? 0 : 1;
    write_map(*map, *opened.device);
    return 0;
  }

 private:
  bool run_checks(Device& device) const {
    Json::Array reports;
    Index failed = 0;
    for (const Check& check : checks_named(only_)) {
      const auto [error, trouble] = verdict_of(check, device);
      const bool passed = error <= check.tolerance;
      if (!passed) ++failed;
      reports.emplace_back(Json::Object{{"name", check.name},
                                        {"passed", passed},
                                        {"error", std::isfinite(error) ? Json(error) : Json()},
                                        {"tolerance", check.tolerance},
                                        {"message", trouble.empty() ? Json() : Json(trouble)}});
      if (json_ || (quiet_ && passed)) continue;
      const std::string detail = fmt::format("error {:.1e}, limit {:.0e}", error, check.tolerance);
      print_line(fmt::format("{:<4}  {:<52} {}", passed ? "ok" : "FAIL", check.name,
                             trouble.empty() ? detail : printable(trouble)));
    }
    const Index total = length_of(reports);
    const std::string summary =
        failed == 0 ? fmt::format("all {} checks passed on {}", total, device.name())
                    : fmt::format("{} of {} checks FAILED on {}", failed, total, device.name());
    const Json report = Json::Object{{"status", failed == 0 ? "ok" : "error"},
                                     {"message", summary},
                                     {"device", device.name()},
                                     {"passed", total - failed},
                                     {"failed", failed},
                                     {"checks", reports}};
    print_line(json_ ? report.text() : summary);
    return failed == 0;
  }

  void write_map(const Operation& map, Device& device) const {
    Layout layout = map.layout();
    layout.attributes.insert({{"gpuproc_version", version()},
                              {"format_version", Index{1}},
                              {"command", "selftest"},
                              {"device", device.name()},
                              {"input", ""}});
    StagedPath staged(out_, {.overwrite = overwrite_});
    const std::unique_ptr<Sink> sink = create_hdf5(staged, layout, {}, device.pool());
    Workspace workspace(device);
    run_operation(map, workspace, *sink, {});
    sink->close();
    staged.publish();
    log::info("wrote {}", out_);
    const Json report = Json::Object{{"status", "ok"}, {"device", device.name()}, {"output", out_}};
    if (json_) print_line(report.text());
  }

  DeviceChoice device_;
  Index threads_ = usable_cpus();
  std::string only_;
  bool json_ = false;
  bool quiet_ = false;
  std::optional<Extent> cells_;
  std::optional<Extent> block_;
  std::string out_;
  bool overwrite_ = false;
};

const Registration kSelftest({.name = "selftest",
                              .summary = "Check every kernel against its reference on this machine",
                              .example = "gpuproc selftest --device cuda",
                              .tool = std::make_unique<SelftestCommand>,
                              .checks = index_map_checks});

}  // namespace
}  // namespace gpuproc
