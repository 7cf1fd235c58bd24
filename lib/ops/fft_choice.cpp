#include "ops/fft_choice.hpp"

#include "core/error.hpp"
#include "kernels/fused/fused.hpp"

namespace gpuproc {
namespace {

/// A batch should stay in a large GPU's L2 cache, and still hide the cost of three launches.
constexpr Index kBatchBytes = 24 * kMiB;
/// FFTW measures on arrays of its own, which must stay small beside the budget.
constexpr Index kLongestMeasured = 128 * kKiB;

/// What is left of `length` without its small prime factors. The libraries transform that by
/// Bluestein's or Rader's algorithm.
Index rough_part(Index length) {
  for (const Index prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length;
}

/// cuFFT's work area, in multiples of its batch.
Index work_factor(Index length) { return rough_part(length) == 1 ? 2 : 8; }

/// The complex values that FFTW allocates by itself: twiddle factors, the tables for a large prime,
/// and a buffer for it in each thread. These are upper bounds of what version 3.3.10 was seen to
/// take. For short transforms it is too little to count.
Index fftw_own_values(Index length, int workers) {
  if (length <= 32 * kKiB) return 0;
  const Index rough = rough_part(length);
  const Index twiddles = length % 64 == 0 ? length / 4 : rough == length ? 0 : length * 4 / 3;
  return twiddles + rough * 5 + rough * 9 / 4 * workers;
}

}  // namespace

Index next_smooth(Index least) {
  Index best = kHuge;
  for (Index fives = 1; fives < 5 * least; fives *= 5) {
    for (Index odd = fives; odd < 5 * least; odd *= 3) {
      Index length = odd;
      while (length < least) length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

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
  if (path == FftPath::fftw) return "fftw";
  return path == FftPath::cufft ? "cufft" : "fused";
}

FftChoice::FftChoice(Index length, bool allow_fused, Index series, Index workers,
                     const Device& device, Packing& resident)
    : fft_{.length = length} {
  constexpr Index kValueBytes = sizeof(Complex64);
  if (device.backend() == Backend::cpu) {
    fft_.workers = static_cast<int>(std::min<Index>(workers, device.pool().threads()));
    scratch_ = resident.add<Complex64>(2 * CpuFft::padded(length) * fft_.workers);
    // Never touched, so it takes no memory; it only makes the plan leave room.
    resident.add<Complex64>(fftw_own_values(length, fft_.workers));
  } else if (allow_fused && fused_length(length, device.shared_memory_per_block())) {
    fft_.path = FftPath::fused;
  } else {
    fft_.path = FftPath::cufft;
    batch_ = kBatchBytes / (length * kValueBytes);
    // A long transform takes a multiprocessor to itself, so a batch should be whole waves of them.
    const Index wave = device.processors();
    if (2 * batch_ > wave) batch_ = (batch_ + wave / 2) / wave * wave;
    batch_ = std::clamp<Index>(batch_, 1, series);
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

void FftChoice::plan(Device& device, Index transforms) {
  if (fft_.path == FftPath::fftw) {
    // Measuring pays once each thread has a few seconds of transforms to do.
    const bool measure = fft_.length <= kLongestMeasured &&
                         capped_product(transforms, fft_.length) / fft_.workers > kGiB;
    fft_.fftw = device.borrow<CpuFft>(fmt::format("fftw {} {}", fft_.length, measure), [&] {
      return std::make_shared<CpuFft>(fft_.length, measure);
    });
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
