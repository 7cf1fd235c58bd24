#include "core/uncached.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <cstring>
#include <map>
#include <mutex>
#include <shared_mutex>

namespace gpuproc {
namespace {

struct Areas {
  std::shared_mutex mutex;
  std::map<const std::byte*, const std::byte*> starts_by_end;
};

/// It is never destroyed, since a session may outlive the static objects.
Areas& areas() {
  static auto* const all = new Areas;
  return *all;
}

}  // namespace

void copy_past_caches(std::byte* to, const std::byte* from, Index bytes) {
  Index done = 0;
#ifdef __x86_64__
  constexpr Index kLine = 64;
  if (bytes >= 16 * kLine) {
    done = -reinterpret_cast<std::intptr_t>(to) & (kLine - 1);
    std::memcpy(to, from, done);
    for (; done + kLine <= bytes; done += kLine) {
      __builtin_prefetch(from + std::min(done + 4 * kKiB, bytes), 0, 2);
      for (Index i = done; i < done + kLine; i += sizeof(__m128i)) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + i),
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
      }
    }
    _mm_sfence();  // Nothing else orders such stores.
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

UploadArea::UploadArea(const std::byte* start, Index bytes) : end_(start + bytes) {
  const std::scoped_lock lock(areas().mutex);
  areas().starts_by_end[end_] = start;
}

UploadArea::~UploadArea() {
  const std::scoped_lock lock(areas().mutex);
  areas().starts_by_end.erase(end_);
}

bool UploadArea::any_holds(const std::byte* place) {
  // In a forked process, the thread that had the lock may be gone.
  const std::shared_lock lock(areas().mutex, std::try_to_lock);
  if (!lock) return false;
  const auto area = areas().starts_by_end.upper_bound(place);
  return area != areas().starts_by_end.end() && !std::less()(place, area->second);
}

}  // namespace gpuproc
