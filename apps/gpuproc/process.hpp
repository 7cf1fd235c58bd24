#pragma once

#include "core/error.hpp"

/// How the process starts and ends.
namespace gpuproc {

/// Call before any other thread starts. From then on SIGINT, SIGTERM and SIGHUP remove the
/// unfinished outputs and end the process, whatever it is doing. With `json`, failures are
/// reported on stdout too.
void guard_process(bool json);

/// Ends the process without exit handlers: HDF5's crash after a failed write, and CUDA's are slow.
[[noreturn]] void end_process(int exit_code);
[[noreturn]] void end_process(const Error& error);

}  // namespace gpuproc
