#include "ops/pulsed/inputs/pulse_starts.hpp"

#include <cmath>

#include "io/digital_rf/metadata.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc {

std::vector<Index> read_pulse_starts(Input& input, std::string& location) {
  const SourcePtr list = require_array(input, "pulse-starts", location);
  if (const Index count = element_count(list->shape()); count <= kMostListedPulses) {
    input.context()->require_room_for("pulse starts", count * (sizeof(double) + sizeof(Index)));
  }
  const std::vector<double> numbers = read_real_vector(*list, kMostListedPulses);
  // Samples since 1970 pass 2^53, from where on a double has rounded them.
  const bool are_long =
      is_integer(list->encoding().scalar) && size_of(list->encoding().scalar) == 8;
  const double limit = are_long ? static_cast<double>(digital_rf::kLastSample) : 0x1p53;
  std::vector<Index> starts(numbers.size());
  for (Index pulse = 0; pulse < length_of(starts); ++pulse) {
    const double start = numbers[pulse];
    if (start != std::floor(start) || start < 0 || start >= limit) {
      throw InputError(
          "{}: pulse {} starts at {}, but starts are whole numbers of samples from the beginning "
          "of the recording, or 64-bit integers that count from 1970",
          list->name(), pulse, start);
    }
    starts[pulse] = static_cast<Index>(start);
  }
  if (std::ranges::any_of(numbers, [](double start) { return start >= 0x1p53; })) {
    read_flat(*list, {0, length_of(starts)}, starts.data());
  }
  const auto stall = std::ranges::adjacent_find(starts, std::greater_equal());
  if (stall != starts.end()) {
    throw InputError("{}: pulse {} starts at {}, after one at {}, but starts must increase",
                     list->name(), stall + 1 - starts.begin(), stall[1], stall[0]);
  }
  return starts;
}

}  // namespace gpuproc
