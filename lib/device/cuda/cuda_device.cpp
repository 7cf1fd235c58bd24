#include <chrono>
#include <cstdlib>
#include <thread>

#include "core/pages.hpp"
#include "core/text.hpp"
#include "core/uncached.hpp"
#include "device/cpu/host.hpp"
#include "device/cuda/probe.hpp"
#include "device/cuda/status.hpp"
#include "device/gpus.hpp"

namespace gpuproc {
namespace {

/// The current device is per thread, and any of the pipeline's threads may be the caller.
void select(int gpu) { check(cudaSetDevice(gpu), "selecting the GPU"); }

/// Lets a large GPU run the kernels that a smaller one would.
Index shared_memory_limit() {
  const char* text =
      std::getenv("GPUPROC_SHARED_MEMORY");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  if (text == nullptr || *text == 0) return kHuge;
  if (const std::optional<Index> bytes = parse_size(text)) return *bytes;
  throw UsageError("GPUPROC_SHARED_MEMORY is '{}', but should be a size such as 99K", text);
}

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(int gpu) : gpu_(gpu) {
    check(cudaEventCreateWithFlags(&event_, cudaEventBlockingSync), "creating an event");
  }
  ~CudaEvent() override { cudaEventDestroy(event_); }

  void wait() override {
    select(gpu_);
    // Waking a thread takes longer than many a step, but a long spin would take a core from
    // reading.
    const auto patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
    while (cudaEventQuery(event_) == cudaErrorNotReady &&
           std::chrono::steady_clock::now() < patience) {
      std::this_thread::yield();
    }
    check(cudaEventSynchronize(event_), "running the job");
  }

  [[nodiscard]] double seconds_since(const Event& earlier) const override {
    float milliseconds = 0;
    check(
        cudaEventElapsedTime(&milliseconds, dynamic_cast<const CudaEvent&>(earlier).event_, event_),
        "timing a kernel");
    return milliseconds / 1e3;
  }

  [[nodiscard]] cudaEvent_t handle() const { return event_; }

 private:
  int gpu_;
  cudaEvent_t event_ = nullptr;
};

class CudaStream final : public Stream {
 public:
  explicit CudaStream(int gpu) : gpu_(gpu) {
    select(gpu_);
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
  }
  ~CudaStream() override {
    cudaStreamSynchronize(stream_);  // Queued work may still use the job's buffers.
    cudaStreamDestroy(stream_);
  }

  void copy(void* to, const void* from, Index bytes) override {
    select(gpu_);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
  }

  void fill(void* to, std::byte value, Index bytes) override {
    select(gpu_);
    check(cudaMemsetAsync(to, static_cast<int>(value), bytes, stream_), "filling memory");
  }

  void run(Work work) override {
    select(gpu_);
    work.on_cuda(stream_);
    check(cudaGetLastError(), "launching a kernel");
  }

  EventPtr record() override {
    select(gpu_);
    auto event = std::make_shared<CudaEvent>(gpu_);
    check(cudaEventRecord(event->handle(), stream_), "recording an event");
    return event;
  }

  void wait_for(const EventPtr& event) override {
    select(gpu_);
    check(cudaStreamWaitEvent(stream_, dynamic_cast<CudaEvent&>(*event).handle()),
          "ordering streams");
  }

 private:
  int gpu_;
  cudaStream_t stream_ = nullptr;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(int gpu, ThreadPool& pool) : Device(pool), gpu_(gpu) {
    check(cudaSetDevice(gpu_), fmt::format("starting cuda:{}", gpu_));
    if (!current_gpu_runs_our_kernels()) {
      const int major = attribute(cudaDevAttrComputeCapabilityMajor);
      const int minor = attribute(cudaDevAttrComputeCapabilityMinor);
      throw DeviceError(
          "cuda:{} cannot load this build's kernels; it is full, or needs a build with "
          "-DCMAKE_CUDA_ARCHITECTURES={}{}",
          gpu_, major, minor);
    }
  }

  [[nodiscard]] std::string name() const override { return fmt::format("cuda:{}", gpu_); }
  [[nodiscard]] Backend backend() const override { return Backend::cuda; }
  [[nodiscard]] bool shares_host_memory() const override { return false; }
  [[nodiscard]] Index shared_memory_per_block() const override {
    return std::min<Index>(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin), shared_limit_);
  }
  [[nodiscard]] int processors() const override {
    return attribute(cudaDevAttrMultiProcessorCount);
  }
  void make_current() const override { select(gpu_); }
  void wait_for_default_stream() const override {
    select(gpu_);
    check(cudaStreamSynchronize(cudaStreamLegacy), "waiting for the arrays");
  }
  void wait_for_all_streams() const override {
    select(gpu_);
    check(cudaDeviceSynchronize(), "waiting for the users of an earlier result");
  }

  [[nodiscard]] Index usable_memory() const override {
    select(gpu_);
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking for the free memory");
    // Kernels and libraries are loaded into device memory on first use, after the plan is made.
    const Index margin = std::min(512 * kMiB, static_cast<Index>(free / 2));
    return std::min(static_cast<Index>(free) - margin, usable_host_memory());
  }

  Buffer allocate(Index bytes) override {
    select(gpu_);
    void* memory = nullptr;
    check(cudaMalloc(&memory, std::max<Index>(bytes, 1)), "allocating " + format_size(bytes));
    return {static_cast<std::byte*>(memory), [](std::byte* owned) { cudaFree(owned); }};
  }

  Buffer allocate_staging(Index bytes) override {
    select(gpu_);
    // Pinning huge pages of our own is several times faster than cudaMallocHost.
    Buffer memory = allocate_host(bytes);
    touch_pages(memory.get(), bytes, pool());  // Or they would fault under the driver's lock.
    check(cudaHostRegister(memory.get(), std::max<Index>(bytes, 1), cudaHostRegisterDefault),
          "pinning " + format_size(bytes) + " of host memory");
    auto unpin_and_free =
        [free = memory.get_deleter(),
         area = std::make_shared<UploadArea>(memory.get(), bytes)](std::byte* owned) mutable {
          area.reset();
          cudaHostUnregister(owned);
          free(owned);
        };
    return {memory.release(), std::move(unpin_and_free)};
  }

  std::unique_ptr<Stream> make_stream() override { return std::make_unique<CudaStream>(gpu_); }

 private:
  [[nodiscard]] int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, gpu_), "asking for the GPU's limits");
    return value;
  }

  int gpu_;
  Index shared_limit_ = shared_memory_limit();
};

}  // namespace

void copy_from_gpu(int index, void* to, const void* from, Index bytes) {
  select(index);
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost), "copying");
}

std::unique_ptr<Device> make_cuda_device(int index, ThreadPool& pool) {
  if (const int count = gpu_count(); index >= count) {
    throw DeviceError("there is no cuda:{}; the last GPU is cuda:{}", index, count - 1);
  }
  return std::make_unique<CudaDevice>(index, pool);
}

}  // namespace gpuproc
