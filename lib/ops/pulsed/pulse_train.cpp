#include "ops/pulsed/pulse_train.hpp"

#include <cmath>

#include "core/error.hpp"

namespace gpuproc {
namespace {

struct Rows {
  Index count;
  Index length;
};

Rows rows_of(const Source& source) {
  if (is_vector(source.shape())) return {1, element_count(source.shape())};
  if (source.shape().size() == 2) return {source.shape()[0], source.shape()[1]};
  throw InputError("{} has the shape {}, but must be (samples) or (pulses, samples)", source.name(),
                   to_string(source.shape()));
}

void require_gates_inside(const PulseTrain& train, Index samples) {
  const Index last_delay = samples - train.code_length;
  if (last_delay < 0) {
    throw InputError("{} has {} samples a pulse, fewer than the {} of {}", train.echo->name(),
                     samples, train.code_length, train.tx->name());
  }
  const Gates& gates = train.gates;
  for (Index gate = 0; gate < length_of(gates.delays); ++gate) {
    if (gates.delays[gate] <= last_delay) continue;
    throw InputError(
        "{}: gate {} (range {}) needs samples {}:{}, but a pulse has {}; ranges from 0 to {} fit",
        train.echo->name(), gate, gates.ranges[gate], gates.delays[gate],
        gates.delays[gate] + train.code_length, samples,
        static_cast<double>(last_delay) / gates.samples_per_unit);
  }
}

}  // namespace

Gates make_gates(std::vector<double> ranges, double samples_per_unit, const std::string& origin) {
  if (!std::isfinite(samples_per_unit) || samples_per_unit <= 0) {
    throw InputError("sr is {}, but must be a positive number of samples per range unit",
                     samples_per_unit);
  }
  Gates gates{std::move(ranges), samples_per_unit, {}};
  for (const double range : gates.ranges) {
    const double delay = range * samples_per_unit;
    // 0.3 * 10 is meant to be 3, so the rounding of a few double operations is forgiven.
    const bool whole = std::abs(delay - std::round(delay)) <= 1e-9 + 1e-15 * std::abs(delay);
    if (!whole || std::round(delay) < 0 || delay > 0x1p53) {
      throw InputError(
          "{}: gate {} (range {}, sr {}) has a delay of {} samples, which is {}; ranges that are "
          "multiples of {} from 0 up fit",
          origin, gates.delays.size(), range, samples_per_unit, delay,
          whole ? "outside the echo" : "not a whole number", 1 / samples_per_unit);
    }
    gates.delays.push_back(std::llround(delay));
  }
  return gates;
}

PulseTrain train_of_rows(SourcePtr echo, SourcePtr tx, Gates gates) {
  const Rows echoes = rows_of(*echo);
  const Rows codes = rows_of(*tx);
  if (codes.count != 1 && codes.count != echoes.count) {
    throw InputError("{} {} has {} pulses, but {} {} has {}", tx->name(), to_string(tx->shape()),
                     codes.count, echo->name(), to_string(echo->shape()), echoes.count);
  }
  const Index code_stride = codes.count == 1 ? 0 : codes.length;
  const auto row_start = [echoes](Index pulse) { return pulse * echoes.length; };
  PulseTrain train{.echo = std::move(echo),
                   .tx = std::move(tx),
                   .gates = std::move(gates),
                   .code_length = codes.length,
                   .pulse_count = echoes.count,
                   .has_pulse_axis = echoes.count > 1,
                   .echo_start = row_start,
                   .tx_start = [code_stride](Index pulse) { return pulse * code_stride; },
                   .time = row_start};
  require_gates_inside(train, echoes.length);
  return train;
}

}  // namespace gpuproc
