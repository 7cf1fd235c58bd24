#pragma once

#include <system_error>
#include <thread>

#include "core/error.hpp"

namespace gpuproc {

/// Throws DeviceError if the system allows no more threads.
template <class Body>
[[nodiscard]] std::jthread start_thread(Body&& body) {
  try {
    return std::jthread(std::forward<Body>(body));
  } catch (const std::system_error& error) {
    throw DeviceError(About{"threads"},
                      "cannot start a thread: {}; lower --threads, or raise ulimit -u or -v",
                      error.what());
  }
}

}  // namespace gpuproc
