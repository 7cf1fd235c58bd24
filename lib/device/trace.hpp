#pragma once

namespace gpuproc {

/// Names a stretch of this thread's work for NVIDIA's profilers: an NVTX range. Without a profiler
/// it costs a few nanoseconds, and loads nothing.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();  // NOLINT(performance-trivially-destructible): it is only so without CUDA.
};

}  // namespace gpuproc
