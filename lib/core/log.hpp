#pragma once

#include <fmt/core.h>

#include <functional>
#include <string_view>
#include <utility>

/// Messages about a job. The library prints nothing: they go to the listener of the calling thread.
namespace gpuproc::log {

enum class Level { debug, info, warning, error };

/// May be called from several threads at once.
using Listener = std::function<void(Level, std::string_view)>;

/// While it lives, this thread's messages go to `listener`, or nowhere if that is null or empty.
/// A thread that works for another one opens a Scope with that thread's listener().
class Scope {
 public:
  explicit Scope(const Listener* listener);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  const Listener* outer_;
};

[[nodiscard]] const Listener* listener();
void write(Level severity, std::string_view message);

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gpuproc::log
