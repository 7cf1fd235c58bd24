#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

/// gpuproc's main operations on arrays in memory. Needs C++17; docs/library.md is the manual.
namespace gpuproc::api {

using Complex = std::complex<float>;
/// Dimensions in row-major order.
using Shape = std::vector<std::int64_t>;

/// A result: dense and row-major.
template <class T>
struct Array {
  std::vector<T> values;
  Shape shape;
};

/// The caller's samples: dense and row-major. They must stay as they are until the call returns.
struct Samples {
  const Complex* data = nullptr;
  Shape shape;
};

class Error : public std::runtime_error {
 public:
  /// The values are the program's exit codes.
  enum class Kind { internal = 1, usage = 2, input = 3, device = 5 };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

struct Settings {
  std::string device = "auto";  ///< "auto", "cpu", "cuda" or "cuda:N".
  int threads = 0;              ///< 0: the CPUs that this process may use.
  std::int64_t max_memory = 0;  ///< Bytes of working buffers, without results; 0: what is free.
};

struct Pulses {
  Samples echo;                      ///< (M) or (pulses, M)
  Samples tx;                        ///< (N) or (pulses, N)
  std::vector<std::int64_t> delays;  ///< Of each range gate, in samples: from 0 to M - N.
};

struct SpectrumSettings {
  std::int64_t integrate = 0;  ///< Pulses in a period; 0: all.
  std::int64_t decimate = 1;   ///< Neighbouring products that are summed before the FFT.
  std::int64_t nfft = 0;       ///< 0: N / decimate, rounded up.
};

struct Spectrum {
  Array<float> power;                ///< (periods, gates, nfft), zero frequency at nfft / 2.
  std::vector<std::int64_t> pulses;  ///< The valid ones in each period; with none, power is NaN.
};

/// Channels of one shape, (rows, columns).
struct Scene {
  Samples hh;
  Samples hv;
  Samples vv;
  Samples vh = {};  ///< If it is given, the cross channel is the mean of HV and VH.
};

/// The size of the blocks that are averaged; a remainder is dropped.
struct Looks {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
};

/// A device, with threads and buffers that it keeps from call to call. Calls on one Processor
/// take turns; separate ones run side by side. Failures throw Error, or std::bad_alloc.
class Processor {
 public:
  explicit Processor(const Settings& settings = {});
  Processor(const Processor&) = delete;
  Processor& operator=(const Processor&) = delete;
  ~Processor();

  /// "cpu" or "cuda:N".
  [[nodiscard]] std::string device() const;

  /// S[i, j] = echo[delays[i] + j] * tx[j]: (gates, N), or (pulses, gates, N) for a 2-D echo.
  [[nodiscard]] Array<Complex> correlate(const Pulses& pulses, bool conjugate_tx = false);

  /// The mean power spectrum of echo * conj(tx) at each gate. Noise of variance v gives v.
  [[nodiscard]] Spectrum spectrum(const Pulses& pulses, const SpectrumSettings& settings = {});

  /// C[i][j] = k[i] * conj(k[j]) with k = (HH, sqrt(2) HV, VV): (rows, columns, 3, 3).
  [[nodiscard]] Array<Complex> covariance(const Scene& scene, Looks looks = {});

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// "MAJOR.MINOR.PATCH"
[[nodiscard]] std::string version();

}  // namespace gpuproc::api
