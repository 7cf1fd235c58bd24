#pragma once

#include <optional>
#include <string>

#include "io/input.hpp"
#include "io/map/dates.hpp"

namespace gpuproc::polsar {

/// One scene of a series, before its images are looked for.
struct Acquisition {
  Input* input = nullptr;
  std::string name;  ///< The acquisition's name in messages.
  std::optional<Date> date;
  std::string track;  ///< The acquisition's burst or orbit in words, if that is known.
};

/// The start of the acquisition, as the metadata of NISAR, OPERA, SNAP or CF gives it.
[[nodiscard]] std::optional<Date> recorded_date(const Container& file);

/// What the name of an OPERA, Sentinel-1 burst or NISAR product says; empty for others.
[[nodiscard]] std::string track_in(const std::string& name);

}  // namespace gpuproc::polsar
