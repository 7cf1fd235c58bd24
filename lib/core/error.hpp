#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace gpuproc {

/// Whose fault a failure is. The values are the program's exit codes.
enum class Fault { internal = 1, usage = 2, input = 3, output = 4, device = 5 };

/// A message names the file, the dataset, the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <Fault kFault>
class ErrorOf : public Error {
 public:
  template <class... Args>
  explicit ErrorOf(fmt::format_string<Args...> format, Args&&... args)
      : Error(kFault, fmt::format(format, std::forward<Args>(args)...)) {}
};

using InternalError = ErrorOf<Fault::internal>;
using UsageError = ErrorOf<Fault::usage>;
using InputError = ErrorOf<Fault::input>;
using OutputError = ErrorOf<Fault::output>;
using DeviceError = ErrorOf<Fault::device>;

/// The one device failure after which the caller may replan and try again.
class OutOfMemory : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

}  // namespace gpuproc
