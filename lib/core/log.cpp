#include "core/log.hpp"

namespace gpuproc::log {
namespace {

thread_local const Listener* current = nullptr;

}  // namespace

Scope::Scope(const Listener* listener) : outer_(std::exchange(current, listener)) {}
Scope::~Scope() { current = outer_; }

const Listener* listener() { return current; }

void write(Level severity, std::string_view message) {
  if (current != nullptr && *current) (*current)(severity, message);
}

}  // namespace gpuproc::log
