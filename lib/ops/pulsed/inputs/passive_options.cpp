#include "ops/pulsed/inputs/passive_options.hpp"

#include "core/log.hpp"
#include "ops/pulsed/inputs/direct_path.hpp"

namespace gpuproc {
namespace {

/// A receiver's filter spreads each sample over about this many.
constexpr Index kShortestBatch = 16;

/// The map then holds aircraft, at a small loss within a batch.
Index batches_for(Index samples, double rate, std::optional<double> carrier) {
  constexpr double kFastestPath = 1000;  // Metres a second.
  constexpr Index kFewest = 256;
  const double hertz = kFastestPath * carrier.value_or(0) / kSpeedOfLight;
  const double needed = std::min(2 * hertz / rate, 1.0) * static_cast<double>(samples);
  const Index wanted = std::clamp<Index>(std::max<Index>(std::llround(needed), kFewest), 1,
                                         std::max<Index>(samples / kShortestBatch, 1));
  for (Index count = wanted; count < 2 * wanted; ++count) {
    if (samples % count == 0) return count;
  }
  return wanted;
}

}  // namespace

void PassiveOptions::declare(OptionTable& table) {
  table.section("Passive radar");
  table
      .input("reference", "DATASET|CHANNEL|FILE", reference,
             "The receiver that hears the transmitter; no --ipp or tx is needed")
      .excludes = {"tx", "tx-window", "pulse-starts", "first", "sweep-rate"};
  table.value("reference-offset", "S", offset, values::integer,
              "The echo has the direct path S samples after the reference; default: as found");
  table.value("dwell", "SECONDS", dwell, values::positive_real, "The length of a map; default 1");
  table.value("max-doppler", "HZ", max_doppler, values::positive_real,
              "The map's span to either side; default: enough for a bistatic 1000 m/s");
}

bool PassiveOptions::apply() const {
  if (reference.empty() && (offset || dwell || max_doppler)) {
    throw UsageError(About{"reference"},
                     "--reference-offset, --dwell and --max-doppler need --reference");
  }
  return !reference.empty();
}

PassiveOptions::Batches PassiveOptions::complete(const PulseTrain& trial,
                                                 std::optional<Index> given) {
  const double rate = trial.sample_rate.value();
  const auto recorded = static_cast<double>(trial.places.samples);
  dwell = dwell.value_or(1);
  const Index samples = std::llround(std::clamp(*dwell * rate, 1.0, recorded));
  if (const double most = rate / 2 / kShortestBatch; max_doppler > most) {
    throw UsageError(About{"max-doppler"}, "--max-doppler is at most {} Hz at this sample rate",
                     most);
  }
  if (given && *given < kShortestBatch) {
    throw UsageError(About{"ipp"}, "a passive radar's batches have at least {} samples, not {}",
                     kShortestBatch, *given);
  }
  Index batch = samples / batches_for(samples, rate, trial.carrier);
  if (max_doppler) batch = static_cast<Index>(std::min(rate / 2 / *max_doppler + 1e-6, recorded));
  if (!given && !max_doppler) {
    log::info("batches of {} samples span {:.4g} Hz to either side (see --max-doppler)", batch,
              rate / 2 / static_cast<double>(batch));
  }
  batch = given.value_or(batch);
  max_doppler = rate / 2 / static_cast<double>(batch);
  if (!offset) {
    offset = find_direct_path(trial, samples);
    if (!offset)
      log::info("the echo shows no direct path, so the receivers are taken to be in step");
    if (offset.value_or(0) != 0) {
      log::info("removing an offset of {} samples between the receivers (see --reference-offset)",
                *offset);
    }
    offset = offset.value_or(0);
  }
  return {batch, std::max<Index>(1, (samples + batch / 2) / batch)};
}

}  // namespace gpuproc
