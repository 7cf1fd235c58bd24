#include "ops/polsar/inputs/nisar_calibration.hpp"

#include <cmath>

#include "ops/polsar/inputs/scene_parts.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kLargestTable = 64 * kMiB;

SourcePtr require_for_calibration(Input& input, const std::string& path) {
  if (entry_at(input.main(), path) == nullptr) {
    throw InputError("{} has no {}, which --calibrate needs", input.path().string(), path);
  }
  return input.require({path, "", path, {.partly = true}});
}

PowerFactors from_gcov_factor(Input& input, const NisarSwath& swath, const std::string& wanted,
                              Extent shape) {
  const std::string path = swath.group + "/rtcGammaToSigmaFactor";
  std::string stored = gcov_convention(input.main(), swath);
  // Only a terrain-corrected product has the factor, and that is in gamma0 unless it says
  // otherwise.
  if (stored.empty() && entry_at(input.main(), path) != nullptr) stored = "gamma0";
  if (wanted == stored) return {};
  if (wanted == "beta0") {
    throw UsageError(About{"calibrate"},
                     "--calibrate: a GCOV product gives gamma0 or sigma0, not beta0");
  }
  if (!stored.empty() && stored != "gamma0") {
    throw InputError("{} is in {}, from which --calibrate cannot make {}", input.path().string(),
                     stored, wanted);
  }
  const SourcePtr factors = require_for_calibration(input, path);
  if (factors->shape() != Shape{shape.rows, shape.columns} || factors->encoding().is_complex()) {
    throw InputError("{} must be a real image of the terms' shape", factors->name());
  }
  return [factors](Range rows, Range columns, float* out) {
    read_box(*factors, matrix_box(rows, columns), out);
  };
}

/// Where one of the image's coordinates lies among a table's.
struct Between {
  Index before;
  Index after;
  float weight;  ///< The weight of `after` in the interpolation.
};

/// Beyond the table's ends, its edge holds.
std::vector<Between> places_in(const Source& table_axis, Index nodes, const Source& image_axis,
                               Index pixels) {
  std::vector<double> known = read_real_vector(table_axis, kLargestTable);
  const std::vector<double> asked = read_real_vector(image_axis, pixels);
  const double sign = known.front() > known.back() ? -1 : 1;
  for (double& value : known) value *= sign;
  const auto unordered = [](double a, double b) { return !(a < b); };
  if (length_of(known) != nodes || length_of(asked) != pixels ||
      std::ranges::adjacent_find(known, unordered) != known.end()) {
    throw InputError("{} and {} are not the axes of the calibration table and of the image",
                     table_axis.name(), image_axis.name());
  }
  std::vector<Between> places;
  for (const double value : asked) {
    const Index after =
        std::min<Index>(std::ranges::upper_bound(known, sign * value) - known.begin(), nodes - 1);
    const Index before = std::max<Index>(after - 1, 0);
    const double weight =
        after == before ? 0 : (sign * value - known[before]) / (known[after] - known[before]);
    places.push_back({before, after, static_cast<float>(std::clamp(weight, 0.0, 1.0))});
  }
  return places;
}

/// A table has no value outside the swath, so at its edge one neighbour must do.
float blend(float before, float after, float weight) {
  if (std::isnan(before) || std::isnan(after)) return std::isnan(before) ? after : before;
  return before + weight * (after - before);
}

struct Table {
  std::vector<float> values;
  Index width = 0;
  std::vector<Between> rows;
  std::vector<Between> columns;

  void factors(Index row, Range wanted, float* out) const {
    std::vector<float> line(width);
    const Between down = rows[row];
    for (Index i = 0; i < width; ++i) {
      line[i] = blend(values[down.before * width + i], values[down.after * width + i], down.weight);
    }
    for (Index column = wanted.begin; column < wanted.end; ++column) {
      const Between across = columns[column];
      const float divisor = blend(line[across.before], line[across.after], across.weight);
      *out++ = 1 / (divisor * divisor);
    }
  }
};

std::vector<Between> places_along(Input& input, const std::string& table_group,
                                  const std::string& image_axis, Index nodes, Index pixels) {
  const std::string name = image_axis.substr(image_axis.rfind('/'));
  std::string path = table_group + "/geometry" + name;
  if (entry_at(input.main(), path) == nullptr)
    path = table_group + name;  // As older products have it.
  const SourcePtr of_table = require_for_calibration(input, path);
  const SourcePtr of_image = require_for_calibration(input, image_axis);
  const auto epoch = [&](const std::string& axis) {
    std::string units = text_in(input.main().attributes(axis), "units").value_or("");
    std::ranges::replace(units, 'T', ' ');
    return units.starts_with("seconds since") ? units.substr(0, 33) : "";
  };
  if (!epoch(path).empty() && !epoch(image_axis).empty() && epoch(path) != epoch(image_axis)) {
    throw InputError("{} counts {}, but the image {}", of_table->name(), epoch(path),
                     epoch(image_axis));
  }
  return places_in(*of_table, nodes, *of_image, pixels);
}

}  // namespace

PowerFactors nisar_calibration(Input& input, const NisarSwath& swath, const std::string& wanted,
                               Extent shape) {
  if (swath.product == "GCOV") return from_gcov_factor(input, swath, wanted, shape);
  const bool geocoded = swath.is_geocoded();
  const bool as_stored = geocoded && wanted == "beta0";
  const std::string group = swath.root + "/metadata/calibrationInformation";
  const std::string path = group + "/geometry/" + wanted;
  if (as_stored && entry_at(input.main(), path) == nullptr) return {};
  const SourcePtr stored = require_for_calibration(input, path);
  const Shape& size = stored->shape();
  if (size.size() != 2 || element_count(size) > kLargestTable || stored->encoding().is_complex()) {
    throw InputError("{} must be a small real table", stored->name());
  }
  const auto table = std::make_shared<Table>(Table{read_all<float>(*stored), size[1]});
  std::ranges::replace_if(
      table->values, [](float value) { return !is_valid(value); }, kNaN);
  if (std::ranges::none_of(table->values, is_valid)) {
    if (as_stored) return {};
    throw InputError("{} holds no valid value, so --calibrate {} cannot be done", stored->name(),
                     wanted);
  }
  input.note_table(length_of(table->values) * Index{sizeof(float)});
  table->rows =
      places_along(input, group, geocoded ? swath.group + "/yCoordinates" : swath.azimuth_time,
                   size[0], shape.rows);
  table->columns =
      places_along(input, group, geocoded ? swath.group + "/xCoordinates" : swath.slant_range,
                   size[1], shape.columns);
  return [table, &pool = input.pool()](Range rows, Range columns, float* out) {
    pool.for_each(rows.size(), [&](Index i) {
      table->factors(rows.begin + i, columns, out + i * columns.size());
    });
  };
}

}  // namespace gpuproc::polsar
