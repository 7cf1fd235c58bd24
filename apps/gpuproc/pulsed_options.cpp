#include "apps/gpuproc/pulsed_options.hpp"

#include "apps/gpuproc/values.hpp"

namespace gpuproc {

void PulsedOptions::declare(Arguments& arguments) {
  arguments.section("Pulses");
  arguments.text("--echo", "DATASET", echo_, "Received samples, (M) or (pulses, M); default echo");
  arguments.text("--tx", "DATASET", tx_, "Transmitted samples, (N) or (pulses, N); default tx");
  arguments.text("--ranges", "DATASET|A:B[:STEP]", ranges_, "Range gates; default ranges");
  arguments.value("--sr", "X", samples_per_unit_, values::positive_real,
                  "Samples per range unit; default: sr in the file");
  arguments.value("--sample-rate", "HZ", sample_rate_, values::positive_real,
                  "Default: sample_rate in the file");
  arguments.value("--carrier", "HZ", carrier_, values::positive_real,
                  "Default: carrier in the file");
}

Gates PulsedOptions::open_gates(Inputs& inputs) const {
  const std::optional<double> sr =
      samples_per_unit_ ? samples_per_unit_ : inputs.scalar("sr", "--sr");
  if (!sr) {
    throw InputError("{} has no dataset or attribute 'sr' (samples per range unit); pass --sr",
                     inputs.path().string());
  }
  if (ranges_.find(':') != std::string::npos && ranges_.find('/') == std::string::npos) {
    return make_gates(values::sequence(ranges_, kMostGates), *sr, "--ranges " + ranges_);
  }
  const SourcePtr ranges = inputs.require({"ranges", "--ranges", ranges_});
  return make_gates(read_real_vector(*ranges, kMostGates), *sr, ranges->name());
}

PulseTrain PulsedOptions::open(Inputs& inputs) const {
  SourcePtr echo = inputs.require({"echo", "--echo", echo_, {.complex_pairs = true}});
  SourcePtr tx = inputs.require({"tx", "--tx", tx_, {.complex_pairs = true}});
  PulseTrain train = train_of_rows(std::move(echo), std::move(tx), open_gates(inputs));
  train.sample_rate = sample_rate_ ? sample_rate_ : inputs.scalar("sample_rate", "--sample-rate");
  train.carrier = carrier_ ? carrier_ : inputs.scalar("carrier", "--carrier");
  return train;
}

}  // namespace gpuproc
