#include "ops/polsar/inputs/channel_choice.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc::polsar {
namespace {

std::vector<Polarisation> candidates(const FindChannel& find, const SceneChoice& choice) {
  std::vector<Polarisation> found;
  const bool two_named = choice.matrix == MatrixKind::c2 && choice.locations.size() == 2;
  const auto look_for = [&](const std::vector<std::string>& family) {
    for (const std::string& name : family) {
      if (two_named && !choice.locations.contains(name)) continue;
      if (Polarisation channel = find(name); channel.source) found.push_back(std::move(channel));
    }
  };
  // A flag chooses among linear, right and left circular transmission; else the first present.
  const std::vector<std::vector<std::string>> families{
      {"HH", "HV", "VH", "VV"}, {"RH", "RV"}, {"LH", "LV"}};
  for (const std::vector<std::string>& family : families) {
    const auto named = std::count_if(family.begin(), family.end(), [&](const std::string& name) {
      return choice.locations.contains(name);
    });
    if (named > 0 && named < length_of(choice.locations)) {
      throw UsageError("name channels of one mode: HH, HV, VH and VV; RH and RV; or LH and LV");
    }
    if (named > 0 || (choice.locations.empty() && found.empty())) look_for(family);
  }
  return found;
}

}  // namespace

std::vector<Polarisation> choose_channels(const FindChannel& find, const SceneChoice& choice,
                                          const std::string& place) {
  std::vector<Polarisation> channels = candidates(find, choice);
  if (channels.empty()) return channels;
  const std::string names = Scene{channels}.channel_names();
  if (names == "HV, VH" && channels.front().source->encoding().is_complex()) {
    throw InputError(
        "{} has only {}, but a polarimetric matrix needs at least two channels, one of them "
        "co-polarised; name others with --hh, --hv, --vh or --vv",
        place, names);
  }
  const bool has_hh = channels.front().name == "HH";
  const bool has_vv = channels.back().name == "VV";
  const bool quad = channels.size() > 2 && has_hh && has_vv;
  if (choice.matrix == MatrixKind::c2 && channels.size() > 2) {
    throw UsageError("C2 takes two channels, and {} has {}; name two, as in --{} {} --{} {}", place,
                     names, has_hh ? "hh" : "vv", has_hh ? "HH" : "VV", has_hh ? "hv" : "vh",
                     has_hh ? "HV" : "VH");
  }
  if (choice.matrix == MatrixKind::c4 && channels.size() < 4) {
    throw UsageError("C4 needs quad-pol data with HH, HV, VH and VV, but {} has {}", place, names);
  }
  if (choice.matrix && order_of(*choice.matrix) == 3 && !quad) {
    throw UsageError("{} needs quad-pol data (HH, VV and a cross channel), but {} has {}",
                     to_string(*choice.matrix), place, names);
  }
  if (channels.size() > 2 && !quad) {
    throw InputError("{} has {} but no {}; name it with --{}, or name two for --matrix C2", place,
                     names, has_hh ? "VV" : "HH", has_hh ? "vv" : "hh");
  }
  // The co-polarised one is first.
  if (has_vv && !has_hh) std::swap(channels.front(), channels.back());
  return channels;
}

}  // namespace gpuproc::polsar
