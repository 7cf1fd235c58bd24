#pragma once

#include <functional>
#include <optional>
#include <string>

#include "apps/gpuproc/process.hpp"
#include "core/index.hpp"

/// Work in a child process, which the program can afford to lose.
namespace gpuproc {

struct Message {
  int kind = 0;  ///< 0 or more.
  Index subject = 0;
  std::string text;
};

using Send = std::function<void(const Message&)>;

/// Runs work(send) in a copy of this process, which must have one thread and must not have started
/// CUDA. What any thread of the copy sends arrives at `receive`, here.
///
/// Returns why the worker was lost, if it crashed, hung or was killed. Throws the Error that it
/// threw, or that of a stop signal.
[[nodiscard]] std::optional<Error> run_in_worker(const std::function<void(const Send&)>& work,
                                                 const Send& receive, int patience = kPatience);

}  // namespace gpuproc
