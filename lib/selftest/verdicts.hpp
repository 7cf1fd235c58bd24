#pragma once

#include "core/json.hpp"
#include "selftest/check.hpp"

namespace gpuproc {

struct Verdict {
  std::string name;
  double tolerance = 0;
  double error = std::numeric_limits<double>::quiet_NaN();
  std::string trouble;  ///< Why the check could not finish.

  [[nodiscard]] bool passed() const { return error <= tolerance; }
  /// "ok" or "FAIL", the name, and the error beside its limit.
  [[nodiscard]] std::string line() const;
};

struct SelftestReport {
  Index failed = 0;
  std::string summary;
  Json::Object json;
};

/// The checks of all suites that have `text` in their name. Throws UsageError if there is none.
[[nodiscard]] Checks checks_named(const std::string& text);

/// Tells `listener` of each verdict as it comes. A check that throws has failed; the rest still
/// run.
[[nodiscard]] SelftestReport run_checks(const Checks& checks, Device& device,
                                        const std::function<void(const Verdict&)>& listener);

}  // namespace gpuproc
