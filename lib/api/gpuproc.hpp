#pragma once

#include <atomic>
#include <complex>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)

/// gpuproc's operations, on files and on arrays in memory. Needs C++17; docs/library.md is the
/// manual.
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
  enum class Kind { internal = 1, usage = 2, input = 3, output = 4, device = 5, stopped = 130 };

  Error(Kind kind, const std::string& message, std::string option = "")
      : std::runtime_error(message), kind_(kind), option_(std::move(option)) {}
  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  /// The option to change, without dashes; empty if the error is not about one.
  [[nodiscard]] const std::string& option() const noexcept { return option_; }

 private:
  Kind kind_;
  std::string option_;
};

enum class LogLevel { debug, info, warning, error };

struct Settings {
  std::string device = "auto";  ///< "auto", "cpu", "cuda" or "cuda:N".
  int threads = 0;              ///< 0: the CPUs that this process may use.
  std::int64_t max_memory = 0;  ///< Bytes of working buffers, without results; 0: what is free.
  /// Gets the messages that the program would log, one at a time, on any thread. It must not throw.
  std::function<void(LogLevel, const std::string&)> log = {};
};

struct Pulses {
  Samples echo;                      ///< (M) or (pulses, M)
  Samples tx;                        ///< (N) or (pulses, N)
  std::vector<std::int64_t> delays;  ///< The delay of each range gate, in samples: from 0 to M - N.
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

enum class Scalar {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64
};

/// The caller's array, of any number type. It must stay as it is until the call returns.
struct ArrayView {
  const void* data = nullptr;
  Shape shape;
  Scalar scalar = Scalar::float32;
  bool complex = false;  ///< Each element is two scalars: the real part, then the imaginary one.
  Shape strides = {};  ///< Bytes from one index to the next along each axis; empty if it is dense.
};

/// Arrays under the names that they would have in a file: "echo", "tx", "HH".
using Arrays = std::map<std::string, ArrayView>;
/// The path of a file or a directory, or arrays in its place.
using Input = std::variant<std::string, Arrays>;

/// All copies of a token share one state, so another thread can stop a job through one of them.
class StopToken {
 public:
  void request_stop() const noexcept { *stopped_ = true; }
  [[nodiscard]] bool stop_requested() const noexcept { return *stopped_; }

 private:
  std::shared_ptr<std::atomic<bool>> stopped_ = std::make_shared<std::atomic<bool>>(false);
};

/// Any job that the program runs.
struct Request {
  std::string operation;  ///< A processing command, "simulate echo", "simulate polsar" or "merge".
  std::vector<Input> inputs = {};
  /// The options as on the command line, without dashes: {"window", "hann"}. A flag is "true" or
  /// "false".
  std::vector<std::pair<std::string, std::string>> options = {};
  std::optional<std::string> output = {};  ///< A path. Without one, the result holds the datasets.
  StopToken stop = {};
  /// Gets the share of the current pass that is done, one call at a time, on any thread.
  std::function<void(double)> progress = {};
};

using Attributes = std::map<std::string, std::variant<std::string, std::int64_t, double>>;

/// A dataset of an output, or the coordinates of one of its axes: dense and row-major.
struct Dataset {
  std::variant<std::vector<float>, std::vector<double>, std::vector<std::complex<float>>,
               std::vector<std::complex<double>>, std::vector<std::int64_t>,
               std::vector<std::uint8_t>>
      values;
  Shape shape;
  std::vector<std::string> axes;  ///< The names of its dimensions.
  Attributes attributes;
};

struct Result {
  std::string report;  ///< The JSON that --json prints.
  /// What the file would hold, if the request named none: "power", "range", "detections/snr".
  std::map<std::string, Dataset> datasets;
  Attributes attributes;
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

  /// Runs any operation, with any option. It makes the same checks and results as the program.
  Result run(const Request& request);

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

/// The names of the processing operations.
[[nodiscard]] std::vector<std::string> operations();

/// "MAJOR.MINOR.PATCH"
[[nodiscard]] std::string version();

}  // namespace gpuproc::api

#pragma GCC visibility pop
