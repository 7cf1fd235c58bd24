#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace gpuproc {

/// Whose fault a failure is. The values are the program's exit codes.
enum class Fault { internal = 1, usage = 2, input = 3, output = 4, device = 5, stopped = 130 };

/// A message names the file, the dataset, the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, std::string option = "")
      : std::runtime_error(message), fault_(fault), option_(std::move(option)) {}
  [[nodiscard]] Fault fault() const { return fault_; }
  /// The option to change, without dashes: "max-memory". Empty if the error is not about one.
  [[nodiscard]] const std::string& option() const { return option_; }

 private:
  Fault fault_;
  std::string option_;
};

/// Goes before an error's message, to say which option it is about.
struct About {
  std::string option;
};

template <Fault kFault>
class ErrorOf : public Error {
 public:
  template <class... Args>
  explicit ErrorOf(fmt::format_string<Args...> format, Args&&... args)
      : Error(kFault, fmt::format(format, std::forward<Args>(args)...)) {}
  template <class... Args>
  ErrorOf(About about, fmt::format_string<Args...> format, Args&&... args)
      : Error(kFault, fmt::format(format, std::forward<Args>(args)...), std::move(about.option)) {}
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

class Stopped : public Error {
 public:
  Stopped() : Error(Fault::stopped, "stopped as asked") {}
};

/// Any exception as one of ours.
[[nodiscard]] inline Error as_error(const std::exception& exception) {
  if (const auto* ours = dynamic_cast<const Error*>(&exception)) return *ours;
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return DeviceError(About{"max-memory"}, "out of host memory; try a smaller --max-memory");
  }
  return InternalError("internal error: {}", exception.what());
}

}  // namespace gpuproc
