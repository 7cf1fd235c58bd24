#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/layout.hpp"
#include "io/map/dates.hpp"

/// How the dates of a series appear in its output. `dates` is empty if they are not known.
namespace gpuproc::polsar {

/// Labels for the names of `count` bands: "20231109", with the time if two share a day; or else
/// numbers.
[[nodiscard]] std::vector<std::string> date_labels(const std::vector<Date>& dates, Index count);

/// Records the dates as the attribute `acquisitions`, in which form they pass through parts and
/// GeoTIFF.
void record_dates(Attributes& attributes, const std::vector<Date>& dates);

/// The axis `date`, from that attribute.
[[nodiscard]] std::optional<Axis> recorded_date_axis(const Attributes& attributes);

}  // namespace gpuproc::polsar
