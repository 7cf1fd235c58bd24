#include "io/format.hpp"

#include <array>

namespace gpuproc {

const Format& format_at(const Place& place) {
  static const std::array kTable{
      &formats::kMemory, &formats::kPolsarpro, &formats::kDigitalRf, &formats::kDigitalMetadata,
      &formats::kSigmf,  &formats::kWav,       &formats::kNpy,       &formats::kRasters};
  for (const Format* format : kTable) {
    if (format->recognises(place)) return *format;
  }
  return formats::kHdf5;
}

}  // namespace gpuproc
