#include "selftest/verdicts.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "selftest/suites.hpp"

namespace gpuproc {

std::string Verdict::line() const {
  const std::string detail = fmt::format("error {:.1e}, limit {:.0e}", error, tolerance);
  return fmt::format("{:<4}  {:<52} {}", passed() ? "ok" : "FAIL", name,
                     trouble.empty() ? detail : printable(trouble));
}

Checks checks_named(const std::string& text) {
  Checks found;
  for (const Suite& suite : suites()) {
    for (Check& check : suite.checks()) {
      if (check.name.find(text) != std::string::npos) found.push_back(std::move(check));
    }
  }
  if (found.empty()) throw UsageError(About{"only"}, "--only: no check has '{}' in its name", text);
  return found;
}

SelftestReport run_checks(const Checks& checks, Device& device,
                          const std::function<void(const Verdict&)>& listener) {
  Json::Array verdicts;
  Index failed = 0;
  for (const Check& check : checks) {
    Verdict verdict{check.name, check.tolerance};
    try {
      verdict.error = check.run(device);
    } catch (const std::exception& error) {
      verdict.trouble = error.what();
    }
    if (!verdict.passed()) ++failed;
    verdicts.emplace_back(
        Json::Object{{"name", verdict.name},
                     {"passed", verdict.passed()},
                     {"error", std::isfinite(verdict.error) ? Json(verdict.error) : Json()},
                     {"tolerance", verdict.tolerance},
                     {"message", verdict.trouble.empty() ? Json() : Json(verdict.trouble)}});
    listener(verdict);
  }
  const Index total = length_of(checks);
  const std::string summary =
      failed == 0 ? fmt::format("all {} checks passed on {}", total, device.name())
                  : fmt::format("{} of {} checks FAILED on {}", failed, total, device.name());
  return {failed,
          summary,
          {{"status", failed == 0 ? "ok" : "error"},
           {"message", summary},
           {"device", device.name()},
           {"passed", total - failed},
           {"failed", failed},
           {"checks", verdicts}}};
}

}  // namespace gpuproc
