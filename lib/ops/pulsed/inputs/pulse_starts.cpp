#include "ops/pulsed/inputs/pulse_starts.hpp"

#include <cmath>

#include "core/text.hpp"

namespace gpuproc {

std::vector<Index> read_pulse_starts(const Source& list) {
  const std::vector<double> numbers = read_real_vector(list, kMostListedPulses);
  // Samples since 1970 pass 2^53, from where on a double has rounded them.
  const bool are_long = is_integer(list.encoding().scalar) && size_of(list.encoding().scalar) == 8;
  const double limit = are_long ? static_cast<double>(digital_rf::kLastSample) : 0x1p53;
  std::vector<Index> starts(numbers.size());
  for (Index pulse = 0; pulse < length_of(starts); ++pulse) {
    const double start = numbers[pulse];
    if (start != std::floor(start) || start < 0 || start >= limit) {
      throw InputError(
          "{}: pulse {} starts at {}, but starts are whole numbers of samples from the beginning "
          "of the recording, or 64-bit integers that count from 1970",
          list.name(), pulse, start);
    }
    starts[pulse] = static_cast<Index>(start);
  }
  if (std::ranges::any_of(numbers, [](double start) { return start >= 0x1p53; })) {
    read_flat(list, {0, length_of(starts)}, starts.data());
  }
  const auto stall = std::ranges::adjacent_find(starts, std::greater_equal());
  if (stall != starts.end()) {
    throw InputError("{}: pulse {} starts at {}, after one at {}, but starts must increase",
                     list.name(), stall + 1 - starts.begin(), stall[1], stall[0]);
  }
  return starts;
}

std::optional<digital_rf::RecordChoice> parse_records(const std::string& text,
                                                      const std::filesystem::path& recording) {
  const std::size_t equals = text.rfind('=');
  const std::size_t colon = equals == std::string::npos ? equals : text.rfind(':', equals);
  for (const std::size_t end : {std::string::npos, colon}) {
    const std::filesystem::path named = text.substr(0, end);
    for (const std::filesystem::path& folder : {named, recording / named}) {
      std::error_code missing;
      if (!std::filesystem::is_directory(folder, missing)) continue;
      if (end == std::string::npos) return {{folder}};
      return {{folder, text.substr(colon + 1, equals - colon - 1),
               split(text.substr(equals + 1), ',')}};
    }
  }
  return std::nullopt;
}

}  // namespace gpuproc
