#include "ops/fft_choice.hpp"

#include <bit>

#include "core/error.hpp"

namespace gpuproc {
namespace {

/// A batch should stay in a large GPU's L2 cache, and still hide the cost of three launches.
constexpr Index kBatchBytes = 24 * kMiB;
/// Tables of so few values are part of the program's own memory.
constexpr Index kUncountedTables = 32 * kKiB;

/// cuFFT's work area, in multiples of its batch. A large prime factor takes Bluestein's method.
Index work_factor(Index length) {
  for (const Index prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1 ? 2 : 8;
}

}  // namespace

void require_fft_length(Index nfft, Index needed) {
  if (std::max(nfft, needed) > kLongestFft) {
    throw UsageError(
        "an FFT of {} points is past the limit of {}; {}", std::max(nfft, needed), kLongestFft,
        needed > kLongestFft ? "raise --decimate or shorten the period" : "lower --nfft");
  }
  if (nfft < needed) {
    throw UsageError("--nfft {} is too short: the decimated samples span {} points", nfft, needed);
  }
}

std::string to_string(FftPath path) {
  if (path == FftPath::cpu) return "cpu";
  return path == FftPath::cufft ? "cufft" : "fused";
}

FftChoice::FftChoice(Index length, bool is_fused, Index series, Index workers, const Device& device,
                     Packing& resident, Index together)
    : fft_{.length = length} {
  constexpr Index kValueBytes = sizeof(Complex64);
  if (device.backend() == Backend::cpu) {
    fft_.workers = static_cast<int>(std::min<Index>(workers, device.pool().threads()));
    const CpuFft::Needs needs = CpuFft::needs(length);
    scratch_ = resident.add<Complex64>(needs.scratch * fft_.workers);
    // Never touched, so it takes no memory; it only makes the plan leave room.
    resident.add<Complex64>(needs.tables > kUncountedTables ? needs.tables : 0);
  } else if (is_fused) {
    fft_.path = FftPath::fused;
  } else {
    fft_.path = FftPath::cufft;
    batch_ = kBatchBytes / (length * kValueBytes);
    // A long transform takes a multiprocessor to itself, so a batch should be whole waves of them.
    const Index wave = device.processors();
    if (2 * batch_ > wave) batch_ = (batch_ + wave / 2) / wave * wave;
    // Jobs of nearly the same size share a plan, which takes longer to make than many a job.
    const auto grain = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(series)) / 4);
    batch_ = std::clamp(batch_, together, round_up(series, std::max<Index>(grain, 1)));
    work_bytes_ = work_factor(length) * batch_ * length * kValueBytes;
    // cuFFT wants the alignment of cudaMalloc.
    const auto align = [&resident] {
      resident.add<std::byte>(round_up(resident.bytes(), 256) - round_up(resident.bytes(), 128));
    };
    align();
    scratch_ = resident.add<Complex64>(batch_ * length);
    align();
    work_ = resident.add<std::byte>(work_bytes_);
  }
}

void FftChoice::plan(Device& device) {
  if (fft_.path == FftPath::cpu) {
    fft_.cpu = device.borrow<CpuFft>(fmt::format("fft {}", fft_.length),
                                     [this] { return std::make_shared<CpuFft>(fft_.length); });
  }
#if GPUPROC_HAVE_CUDA
  if (fft_.path == FftPath::cufft) {
    fft_.cufft = device.borrow<CudaFft>(fmt::format("cufft {} x {}", batch_, fft_.length), [this] {
      return std::make_shared<CudaFft>(fft_.length, batch_, work_bytes_);
    });
  }
#endif
}

Fft FftChoice::in(std::byte* resident) const {
  Fft fft = fft_;
  fft.scratch = scratch_.in(resident);
  fft.work = work_.in(resident);
  return fft;
}

}  // namespace gpuproc
