#include "api/gpuproc.hpp"

#include <mutex>

#include "api/arrays.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "device/choice.hpp"
#include "ops/correlate/correlate.hpp"
#include "ops/covariance/covariance.hpp"
#include "ops/doppler/spectrum.hpp"
#include "pipeline/pipeline.hpp"

namespace gpuproc::api {
namespace {

constexpr Index kMostThreads = 4096;

/// Runs `work`, and throws its failures as the public Error.
template <class Work>
auto translating_errors(const Work& work) {
  try {
    return work();
  } catch (const gpuproc::Error& error) {
    throw Error(static_cast<Error::Kind>(error.fault()), error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(Error::Kind::internal, error.what());
  }
}

Index within(Index value, Index least, Index most, const char* name) {
  if (value < least || value > most) {
    throw UsageError("{} is {}, but must be from {} to {}", name, value, least, most);
  }
  return value;
}

/// Nothing for 0, which asks for the default.
std::optional<Index> setting(Index value, const char* name, Index most = kHuge) {
  return within(value, 0, most, name) == 0 ? std::nullopt : std::optional(value);
}

PulseTrain train_of(const Pulses& pulses) {
  within(length_of(pulses.delays), 0, kMostGates, "the number of delays");
  return train_of_rows(source_of("echo", pulses.echo), source_of("tx", pulses.tx),
                       make_gates({pulses.delays.begin(), pulses.delays.end()}, 1, "delays"));
}

polsar::Scene channels_of(const Scene& scene) {
  polsar::Scene channels;
  const auto add = [&channels](const char* name, const Samples& samples) {
    channels.channels.push_back({name, source_of(name, samples)});
  };
  add("HH", scene.hh);
  add("HV", scene.hv);
  if (scene.vh.data != nullptr || !scene.vh.shape.empty()) add("VH", scene.vh);
  add("VV", scene.vv);
  return channels;
}

}  // namespace

class Processor::State {
 public:
  explicit State(const Settings& settings)
      : options_{.max_memory = setting(std::min(settings.max_memory, kHuge), "max_memory")},
        pool_(static_cast<int>(
            setting(settings.threads, "threads", kMostThreads).value_or(usable_cpus()))),
        device_(open_device(parse_device_choice(settings.device), pool_).device),
        workspace_(*device_) {}

  [[nodiscard]] std::string device() const { return device_->name(); }

  void run(const Operation& operation, Sink& sink) {
    const std::lock_guard lock(mutex_);
    run_operation(operation, workspace_, sink, options_);
  }

  [[nodiscard]] Array<Complex> compute(const Operation& operation, const std::string& dataset) {
    ArraySink sink(operation.layout());
    Array<Complex> result;
    result.shape = sink.collect(dataset, result.values);
    run(operation, sink);
    return result;
  }

 private:
  RunOptions options_;
  ThreadPool pool_;
  std::unique_ptr<Device> device_;
  Workspace workspace_;
  std::mutex mutex_;
};

Processor::Processor(const Settings& settings) {
  log::set_level(log::Level::error);  // The caller's stderr is not ours to write to.
  state_ = translating_errors([&] { return std::make_unique<State>(settings); });
}

Processor::~Processor() = default;

std::string Processor::device() const { return state_->device(); }

Array<Complex> Processor::correlate(const Pulses& pulses, bool conjugate_tx) {
  return translating_errors([&] {
    PulseTrain train = train_of(pulses);
    // A file's (1, M) is a vector, but a caller's last, short batch must keep its rank.
    train.has_pulse_axis |= pulses.echo.shape.size() == 2;
    return state_->compute(*make_correlate(std::move(train), {.conjugate = conjugate_tx}), "S");
  });
}

Spectrum Processor::spectrum(const Pulses& pulses, const SpectrumSettings& settings) {
  return translating_errors([&] {
    const auto operation = make_spectrum(
        train_of(pulses), {.integrate = setting(settings.integrate, "integrate").value_or(kHuge),
                           .decimation = setting(settings.decimate, "decimate").value_or(1),
                           .nfft = setting(settings.nfft, "nfft")});
    ArraySink sink(operation->layout());
    Spectrum result;
    result.power.shape = sink.collect("power", result.power.values);
    sink.collect("pulses", result.pulses);
    state_->run(*operation, sink);
    return result;
  });
}

Array<Complex> Processor::covariance(const Scene& scene, Looks looks) {
  return translating_errors([&] {
    const polsar::Averaging averaging{.looks = {within(looks.rows, 1, kHuge, "looks.rows"),
                                                within(looks.columns, 1, kHuge, "looks.columns")}};
    return state_->compute(
        *polsar::make_covariance(channels_of(scene), averaging, polsar::MatrixFormat::full), "C");
  });
}

std::string version() { return GPUPROC_VERSION; }

}  // namespace gpuproc::api
