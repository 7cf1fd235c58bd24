#pragma once

#include "core/error.hpp"
#include "core/json.hpp"
#include "io/axis_origin.hpp"

namespace gpuproc {

/// What a job says about itself.
struct Report {
  Json::Object facts;             ///< What --json prints.
  std::vector<std::string> plan;  ///< In a dry run: the datasets and the chunks, for people.
  AxisOrigins axis_origins;
};

[[nodiscard]] inline Json::Object failure_report(int exit_code, const std::string& message) {
  return {{"status", "error"}, {"exit_code", exit_code}, {"message", message}};
}

}  // namespace gpuproc
