#pragma once

namespace gpuproc {

/// A stream that starts after what `main` holds now, and that `main` waits for when this is
/// destroyed. As with a launch, a failure is left for cudaGetLastError.
class SideStream {
 public:
  explicit SideStream(cudaStream_t main) : main_(main) {
    cudaStreamCreateWithFlags(&side_, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&mark_, cudaEventDisableTiming);
    cudaEventRecord(mark_, main_);
    cudaStreamWaitEvent(side_, mark_);
  }

  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;

  ~SideStream() {
    cudaEventRecord(mark_, side_);
    cudaStreamWaitEvent(main_, mark_);
    cudaEventDestroy(mark_);
    cudaStreamDestroy(side_);
  }

  [[nodiscard]] cudaStream_t handle() const { return side_; }

 private:
  cudaStream_t main_;
  cudaStream_t side_ = nullptr;
  cudaEvent_t mark_ = nullptr;
};

}  // namespace gpuproc
