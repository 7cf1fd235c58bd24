#pragma once

#include <csignal>
#include <functional>

#include "core/error.hpp"

/// How the process starts and ends.
namespace gpuproc {

/// Call first. It starts no thread, so the process may still fork.
void prepare_process();
/// If so, a failure is reported on stdout too.
void report_failures_as_json(bool json);
/// Makes malloc give large blocks back at once. By default each thread may keep 64 MiB.
void keep_little_free_memory();

/// SIGINT, SIGTERM and, except under nohup, SIGHUP.
[[nodiscard]] sigset_t stop_signals();
[[nodiscard]] Error stopped_by(int signal);

/// Takes the error that ends the process. `damage` says that HDF5 crashed or hung.
using LastWords = std::function<void(const Error& error, bool damage)>;

/// The CPU seconds without progress after which a call of HDF5 counts as hung.
constexpr int kPatience = 6;

/// Call before any other thread starts. From then on a stop signal, and a crash or a hang inside
/// HDF5, remove the unfinished outputs and end the process, whatever it is doing. The error is
/// printed, unless there are `last_words` to take it.
void watch_process(LastWords last_words = {}, int patience = kPatience);

/// Ends the process without exit handlers: HDF5's crash after a failed write, and CUDA's are slow.
[[noreturn]] void end_process(int exit_code);
[[noreturn]] void end_process(const Error& error);

}  // namespace gpuproc
