#include "io/nisar/swaths.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/text.hpp"

namespace gpuproc {
namespace {

bool is_channel(const std::string& name) {
  return std::set<std::string>{"HH", "HV", "VH", "VV", "RH", "RV", "LH", "LV"}.contains(name);
}

void fill(NisarSwath& swath, const Container& file) {
  const std::string prefix = swath.group + "/";
  for (const DatasetInfo& entry : file.entries()) {
    if (!entry.path.starts_with(prefix)) continue;
    const std::string name = entry.path.substr(prefix.size());
    if (constexpr std::string_view kRanges = "validSamplesSubSwath"; name.starts_with(kRanges)) {
      const std::optional<Index> number = parse_integer(name.substr(kRanges.size()));
      if (number) swath.valid_ranges[*number] = entry.path;
    }
    const bool is_term = swath.product == "GCOV" && is_covariance_term(name);
    if (is_term) swath.terms[name] = entry.path;
    if (swath.product == "GCOV" ? !is_term || !name.ends_with(name.substr(0, 2))
                                : !is_channel(name))
      continue;
    if (swath.channels.empty()) swath.shape = entry.shape;
    swath.channels[name.substr(0, 2)] = entry.path;
  }
}

}  // namespace

std::vector<NisarSwath> nisar_swaths(const Container& file) {
  std::vector<NisarSwath> swaths;
  for (const char band : {'L', 'S'}) {
    for (const char frequency : {'A', 'B'}) {
      for (const std::string product : {"RSLC", "SLC", "GSLC", "GCOV"}) {
        const std::string root = fmt::format("/science/{}SAR/{}", band, product);
        const std::string parent = root + (product.starts_with('G') ? "/grids" : "/swaths");
        const std::string group = fmt::format("{}/frequency{}", parent, frequency);
        NisarSwath swath{.band = band,
                         .frequency = frequency,
                         .product = product == "SLC" ? "RSLC" : product,
                         .root = root,
                         .group = group,
                         .azimuth_time = parent + "/zeroDopplerTime",
                         .slant_range = group + "/slantRange",
                         .sub_swath_count = group + "/numberOfSubSwaths",
                         .exception_mask = group + "/inputDataExceptionMask"};
        fill(swath, file);
        if (!swath.channels.empty()) swaths.push_back(std::move(swath));
      }
    }
  }
  return swaths;
}

bool is_covariance_term(const std::string& name) {
  return name.size() == 4 && is_channel(name.substr(0, 2)) && is_channel(name.substr(2));
}

unsigned nisar_valid_bit(const std::string& channel) {
  const std::map<std::string, unsigned> places{{"HH", 8},  {"HV", 9},  {"VH", 10}, {"VV", 11},
                                               {"LH", 12}, {"LV", 13}, {"RH", 14}, {"RV", 15}};
  return places.contains(channel) ? 1U << places.at(channel) : 0;
}

bool is_receive_only(const Container& file, const std::string& dataset) {
  const Attributes attributes = file.attributes(dataset);
  // A covariance term says so for each of its two channels.
  return std::ranges::any_of(
      std::array{"isReceiveOnly", "isReceiveOnlyChannel1", "isReceiveOnlyChannel2"},
      [&attributes](const char* key) {
        return lower_case(text_in(attributes, key).value_or("")) == "true" ||
               number_in(attributes, key).value_or(0) != 0;
      });
}

std::string gcov_convention(const Container& file, const NisarSwath& swath) {
  for (const std::string& text :
       file.texts(swath.root + "/metadata/processingInformation/parameters/rtc/" +
                  "outputBackscatterNormalizationConvention")) {
    for (const std::string name : {"beta", "sigma", "gamma"}) {
      if (lower_case(text).starts_with(name)) return name + "0";
    }
  }
  return "";
}

Json::Object describe_nisar(const Container& file) {
  Json::Array swaths;
  for (const NisarSwath& swath : nisar_swaths(file)) {
    Json::Array channels;
    for (const auto& channel : swath.channels) channels.emplace_back(channel.first);
    swaths.emplace_back(Json::Object{{"product", "NISAR " + swath.product},
                                     {"band", std::string(1, swath.band)},
                                     {"frequency", std::string(1, swath.frequency)},
                                     {"shape", Json::array_of(swath.shape)},
                                     {"channels", channels}});
  }
  if (swaths.empty()) return {};
  return {{"nisar", swaths}};
}

}  // namespace gpuproc
