#include "ops/pulsed/inputs/sweep_options.hpp"

#include "core/log.hpp"

namespace gpuproc {
namespace {

double parse_sweep_rate(const std::string& text) {
  const double rate = values::real(text);
  if (rate == 0) throw UsageError("a sweep must rise or fall");
  return rate;
}

}  // namespace

void SweepOptions::declare(OptionTable& table) {
  is_declared_ = true;
  table.section("FMCW");
  table
      .value("sweep-rate", "HZ_PER_S", rate_, parse_sweep_rate,
             "Each row is a deramped sweep, and there is no tx; default: sweep_rate in the file")
      .excludes = {"tx", "tx-window"};
  table.value("range-nfft", "F", nfft_, values::count_up_to(kMostGates),
              "Zero-pad each sweep to F points; default its length");
  table.value("permittivity", "E", permittivity_, values::positive_real,
              "The relative permittivity of ice or soil; default: permittivity in the file, or 1");
  table.value("transmitters", "N", transmitters_, values::count,
              "The channels are N groups, which are sent in turn; default 1");
}

bool SweepOptions::apply(Input& input) {
  if (is_declared_ && !rate_ && !input.is_directory()) {
    rate_ = number_in(input.main().attributes("/"), "sweep_rate");
    if (!std::isnormal(rate_.value_or(0))) rate_.reset();
    if (rate_) log::info("by its sweep_rate, {} holds deramped sweeps", input.path().string());
  }
  if (!rate_ && (nfft_ || permittivity_ || transmitters_)) {
    throw UsageError(About{"sweep-rate"},
                     "--range-nfft, --permittivity and --transmitters need --sweep-rate");
  }
  return rate_.has_value();
}

Sweep SweepOptions::open(const PulseArray& echo, Index length, Input& input) {
  constexpr Index kShortest = 4;
  if (length < kShortest || length > kMostGates) {
    throw InputError("{} has sweeps of {} samples, but {} to {} are needed; check --axes and --ipp",
                     echo.description(), length, kShortest, kMostGates);
  }
  if (!permittivity_) permittivity_ = input.scalar("permittivity", "--permittivity");
  const Sweep sweep{rate_.value(), nfft_.value_or(length), permittivity_.value_or(1),
                    transmitters_.value_or(1)};
  if (!(sweep.permittivity > 0) || std::isinf(sweep.permittivity)) {
    throw InputError("{} gives a permittivity of {}; pass --permittivity", input.path().string(),
                     sweep.permittivity);
  }
  if (sweep.nfft < length) {
    throw UsageError(About{"range-nfft"}, "--range-nfft {} is too short for sweeps of {} samples",
                     sweep.nfft, length);
  }
  if (const Index channels = echo.size(EchoAxis::channel); channels % sweep.transmitters != 0) {
    throw UsageError(About{"transmitters"}, "the {} channels of {} are not {} equal groups",
                     channels, echo.name(), sweep.transmitters);
  }
  nfft_ = sweep.nfft;
  permittivity_ = sweep.permittivity;
  return sweep;
}

}  // namespace gpuproc
