#include "selftest/guarded_device.hpp"

namespace gpuproc {
namespace {

constexpr Index kGuard = 4 * kKiB;
constexpr std::byte kPoison{0xff};  // NaN in every floating type, so stray reads show too.

}  // namespace

Buffer GuardedDevice::allocate(Index bytes) {
  const std::shared_ptr<std::byte> whole = inner_.allocate(bytes + 2 * kGuard);
  const std::unique_ptr<Stream> stream = inner_.make_stream();
  stream->fill(whole.get(), kPoison, bytes + 2 * kGuard);
  stream->record()->wait();
  return {whole.get() + kGuard, [this, whole, bytes](std::byte* data) { inspect(data, bytes); }};
}

void GuardedDevice::inspect(const std::byte* data, Index bytes) noexcept {
  try {
    const Buffer guards = inner_.allocate_staging(2 * kGuard);
    const std::unique_ptr<Stream> stream = inner_.make_stream();
    stream->copy(guards.get(), data - kGuard, kGuard);
    stream->copy(guards.get() + kGuard, data + bytes, kGuard);
    stream->record()->wait();
    if (std::count(guards.get(), guards.get() + 2 * kGuard, kPoison) != 2 * kGuard) intact_ = false;
  } catch (const std::exception&) {
    intact_ = false;
  }
}

}  // namespace gpuproc
