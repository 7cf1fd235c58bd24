#include "ops/pulsed/cleaning/gate_weights.hpp"

#include "ops/launch.hpp"

namespace gpuproc {

GateWeights::GateWeights(CleanReader& reader, Outliers::Sizes sizes, Packing& input,
                         Packing& resident)
    : reader_(reader),
      columns_(input.add<Index>(sizes.windows)),
      code_energy_before_(
          resident.add<double>(reader.raw().most_codes(), reader.raw().train().code_length + 1)),
      weights_(resident.add<float>(reader.raw().most_pulses(), sizes.windows)),
      kept_(resident.add<Index>(sizes.periods, sizes.windows)),
      energy_(resident.add<double>(sizes.periods, sizes.windows)),
      usable_energy_(resident.add<double>(sizes.periods, sizes.windows)),
      scales_(resident.add<float>(sizes.periods, sizes.windows)) {
  for (; reader.options().outliers && sizes.channel < reader.raw().train().channel_count();
       ++sizes.channel)
    outliers_.emplace_back(reader, sizes, input, resident);
}

void GateWeights::begin(const GateWindows& windows) {
  restarts_ = true;
  for (Outliers& outliers : outliers_) outliers.find_limits(windows);
}

View<const float, 2> GateWeights::weigh(const PulseBlock& block, std::span<const Index> columns,
                                        bool by_energy) {
  StepQueue& queue = reader_.queue();
  std::byte* const resident = queue.memory().resident;
  const Index count = length_of(columns);
  const BlockWindows gates{queue.upload_all(columns_, columns), block.codes.length(),
                           reader_.find_runs(block)};
  const View<double, 2> before =
      code_energy_before_.in(resident).part({0, block.codes.values.shape[0]});
  launch(queue.stream(), RunningEnergyKernel{block.codes.values, block.code_window, before});
  const double* energies = reader_.raw().upload_energies(block);
  const View<float, 2> weights = weights_.shaped(block.pulses.size(), count).in(resident);
  WeighGatesKernel kernel{gates, block.pulses.begin, block.codes, before, energies, {}, weights};
  if (outliers_.empty()) launch(queue.stream(), kernel);
  for (Outliers& outliers : outliers_) {
    kernel.watched = outliers.watch(block, gates);
    launch(queue.stream(), kernel);
    kernel.keeps_zeros = true;
  }

  const PeriodRun periods = reader_.periods();
  const auto of = [&](auto field) { return field.shaped(periods.count(), count).in(resident); };
  totals_ = {of(kept_), of(energy_), of(usable_energy_), of(scales_)};
  launch(queue.stream(), TallyGatesKernel{weights, block.pulses.begin, energies, by_energy, periods,
                                          std::exchange(restarts_, false), totals_});
  return weights;
}

}  // namespace gpuproc
