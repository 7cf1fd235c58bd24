#include "api/gpuproc.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <mutex>

#include "api/arrays.hpp"
#include "core/host.hpp"
#include "core/version.hpp"
#include "io/memory/array_set.hpp"
#include "job/session.hpp"
#include "ops/catalogue.hpp"

namespace gpuproc::api {
namespace {

/// Runs `work`, and throws its failures as the public Error.
template <class Work>
auto translating_errors(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& exception) {
    const gpuproc::Error error = as_error(exception);
    throw Error(static_cast<Error::Kind>(error.fault()), error.what(), error.option());
  }
}

/// The program is installed with this library, so its path from here is known at the build.
std::filesystem::path installed_program() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&installed_program), &library);
  return std::filesystem::absolute(library.dli_fname).parent_path() / GPUPROC_PROGRAM_FROM_LIBRARY;
}

SessionOptions session_options(const Settings& settings) {
  SessionOptions options;
  OptionTable table;
  options.declare_device(table);
  options.declare_threads(table);
  table.set("device", settings.device);
  if (settings.threads != 0) table.set("threads", std::to_string(settings.threads));
  if (settings.max_memory < 0) {
    throw UsageError(About{"max-memory"}, "max_memory is {}, but must be 0 or more",
                     settings.max_memory);
  }
  return options;
}

const Operation* operation_named(const std::string& name) {
  const Operation* operation = find_operation(name);
  if (operation != nullptr || name == "merge") return operation;
  throw UsageError("'{}' is not one of {}", name, join(operations(), ", "));
}

ArrayView view_of(const Samples& samples) {
  // A shape of () is a missing one here, and no scalar.
  return {samples.data, samples.shape.empty() ? Shape{0} : samples.shape, Scalar::float32, true};
}

Request request_for(const char* operation, const Pulses& pulses) {
  const ArrayView delays{pulses.delays.data(), {length_of(pulses.delays)}, Scalar::int64};
  return {operation,
          {Arrays{{"echo", view_of(pulses.echo)}, {"tx", view_of(pulses.tx)}, {"ranges", delays}}},
          {{"sr", "1"}}};
}

template <class T>
Array<T> take(Result& result, const std::string& name) {
  Dataset& dataset = result.datasets.at(name);
  return {std::get<std::vector<T>>(std::move(dataset.values)), dataset.shape};
}

}  // namespace

class Processor::State {
 public:
  explicit State(const Settings& settings)
      : settings_(settings), session_(session_options(settings)) {
    static std::once_flag described;
    std::call_once(described, [] { host().program = installed_program(); });
    const log::Scope scope(&listener_);
    device_ = session_.device().name();
  }

  [[nodiscard]] const std::string& device() const { return device_; }

  Result run(const Request& asked, bool rows_only = false) {
    return translating_errors([&] {
      gpuproc::Request request{.operation = operation_named(asked.operation),
                               .output = asked.output ? Place{*asked.output} : place_in_memory(),
                               .rows_only = rows_only};
      for (const Input& input : asked.inputs) request.inputs.push_back(place_of(input));
      if (settings_.max_memory > 0) request.job.max_memory = std::min(settings_.max_memory, kHuge);
      request.set(asked.options);

      const std::scoped_lock turn(running_);
      const Callbacks callbacks{listener_, asked.progress,
                                [&asked] { return asked.stop.stop_requested(); }};
      Result result{Json(session_.run(request, callbacks).facts).text()};
      if (request.output.in_memory()) take_datasets(*request.output.arrays, result);
      return result;
    });
  }

 private:
  Settings settings_;
  std::mutex logging_;
  log::Listener listener_ = [this](log::Level level, std::string_view message) {
    const std::scoped_lock turn(logging_);
    if (settings_.log) settings_.log(static_cast<LogLevel>(level), std::string(message));
  };
  Session session_;
  std::string device_;
  std::mutex running_;
};

Processor::Processor(const Settings& settings)
    : state_(translating_errors([&] { return std::make_unique<State>(settings); })) {}

Processor::~Processor() = default;

std::string Processor::device() const { return state_->device(); }

Result Processor::run(const Request& request) { return state_->run(request); }

Array<Complex> Processor::correlate(const Pulses& pulses, bool conjugate_tx) {
  Request request = request_for("correlate", pulses);
  if (conjugate_tx) request.options.emplace_back("conj", "true");
  Result result = run(request);
  Array<Complex> products = take<Complex>(result, "S");
  // A file's (1, M) is a vector, but a caller's last, short batch must keep its rank.
  if (products.shape.size() == pulses.echo.shape.size())
    products.shape.insert(products.shape.begin(), 1);
  return products;
}

Spectrum Processor::spectrum(const Pulses& pulses, const SpectrumSettings& settings) {
  Request request = request_for("spectrum", pulses);
  for (const auto& [name, value] :
       {std::pair("integrate", settings.integrate), std::pair("decimate", settings.decimate),
        std::pair("nfft", settings.nfft)}) {
    if (value != 0) request.options.emplace_back(name, std::to_string(std::min(value, kHuge)));
  }
  // The later pass would refuse pulses that are all invalid, for which this call returns NaN.
  Result result = state_->run(request, true);
  return {take<float>(result, "power"), take<Index>(result, "pulses").values};
}

Array<Complex> Processor::covariance(const Scene& scene, Looks looks) {
  Arrays channels{{"HH", view_of(scene.hh)}, {"HV", view_of(scene.hv)}, {"VV", view_of(scene.vv)}};
  if (scene.vh.data != nullptr || !scene.vh.shape.empty()) channels["VH"] = view_of(scene.vh);
  Result result =
      run({"covariance", {channels}, {{"looks", fmt::format("{}x{}", looks.rows, looks.columns)}}});
  return take<Complex>(result, "C");
}

std::vector<std::string> operations() {
  std::vector<std::string> names;
  for (const Operation& operation : catalogue()) names.push_back(operation.name);
  return names;
}

std::string version() { return gpuproc::version(); }

}  // namespace gpuproc::api
