// Times the CPU's FFT beside FFTW's best plan, on one thread. `fft_timer LENGTH...` prints a line
// for each: the length, both times in seconds, and the relative difference of the results.
//
// Both do what `spectrum` does with a series: multiply it by a code, transform it, and add its
// power.

#include <fftw3.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <random>

#include "kernels/fft/cpu_fft.hpp"
#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc {
namespace {

auto aligned(Index count) {
  return std::unique_ptr<Complex64, void (*)(void*)>(
      static_cast<Complex64*>(std::aligned_alloc(64, CpuFft::padded(count) * sizeof(Complex64))),
      std::free);
}

double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void time_length(Index length) {
  const Index count =
      length > kMiB ? 1 : round_up(divide_up(2 * kMiB, length), length > kKiB ? 1 : 16);
  std::mt19937 engine(length);
  std::normal_distribution<float> normal;
  std::vector<Complex64> samples(length + 16);
  std::vector<Complex64> code(length);
  for (Complex64& value : samples) value = {normal(engine), normal(engine)};
  for (Complex64& value : code) value = {normal(engine), normal(engine)};

  const CpuFft fft(length);
  const auto scratch = aligned(CpuFft::needs(length).scratch);
  std::vector<double> our_sums(length);
  const auto ours = [&] {
    fft.for_each(
        {0, count}, scratch.get(),
        [&](Index i, Complex64*) {
          return FftInput{&samples[i % 16], length, code.data()};
        },
        [&](Index, Complex64* bins) { add_powers(bins, length, 1, our_sums.data()); });
  };

  const auto series = aligned(length);
  const auto bins = aligned(length);
  std::vector<double> peer_sums(length);
  fftwf_set_timelimit(0.5);
  fftwf_plan plan =
      fftwf_plan_dft_1d(static_cast<int>(length), reinterpret_cast<fftwf_complex*>(series.get()),
                        reinterpret_cast<fftwf_complex*>(bins.get()), FFTW_FORWARD,
                        FFTW_MEASURE | FFTW_DESTROY_INPUT);
  const auto peer = [&] {
    for (Index i = 0; i < count; ++i) {
      multiply_series(&samples[i % 16], code.data(), length, series.get());
      fftwf_execute(plan);
      add_powers(bins.get(), length, 1, peer_sums.data());
    }
  };

  double our_best = INFINITY;
  double peer_best = INFINITY;
  for (int turn = 0; turn < 7; ++turn) {
    our_best = std::min(our_best, seconds_of(ours));
    peer_best = std::min(peer_best, seconds_of(peer));
  }
  fftwf_destroy_plan(plan);

  double difference = 0;
  double total = 0;
  for (Index k = 0; k < length; ++k) {
    difference += std::abs(our_sums[k] - peer_sums[k]);
    total += peer_sums[k];
  }
  std::cout << length << ' ' << our_best / static_cast<double>(count) << ' '
            << peer_best / static_cast<double>(count) << ' ' << difference / total << '\n';
}

}  // namespace
}  // namespace gpuproc

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) gpuproc::time_length(std::stoll(words[i]));
}
