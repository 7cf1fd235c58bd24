#include "io/nisar.hpp"

#include <fmt/core.h>

#include <set>

namespace gpuproc {
namespace {

void fill(NisarSwath& swath, const Container& file) {
  const std::set<std::string> channels{"HH", "HV", "VH", "VV", "RH", "RV", "LH", "LV"};
  const std::string prefix = swath.group + "/";
  for (const Entry& entry : file.entries()) {
    if (!entry.path.starts_with(prefix)) continue;
    const std::string name = entry.path.substr(prefix.size());
    if (name.starts_with("validSamplesSubSwath")) swath.valid_ranges.push_back(entry.path);
    if (!channels.contains(name)) continue;
    if (swath.channels.empty()) swath.shape = entry.shape;
    swath.channels[name] = entry.path;
  }
}

}  // namespace

std::vector<NisarSwath> nisar_swaths(const Container& file) {
  std::vector<NisarSwath> swaths;
  for (const char band : {'L', 'S'}) {
    for (const char frequency : {'A', 'B'}) {
      for (const char* product : {"RSLC", "SLC"}) {
        const std::string parent = fmt::format("/science/{}SAR/{}/swaths", band, product);
        const std::string group = fmt::format("{}/frequency{}", parent, frequency);
        NisarSwath swath{.band = band,
                         .frequency = frequency,
                         .group = group,
                         .azimuth_time = parent + "/zeroDopplerTime",
                         .slant_range = group + "/slantRange"};
        fill(swath, file);
        if (!swath.channels.empty()) swaths.push_back(std::move(swath));
      }
    }
  }
  return swaths;
}

}  // namespace gpuproc
