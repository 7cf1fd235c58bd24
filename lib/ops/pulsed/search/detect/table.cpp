#include "ops/pulsed/search/detect/table.hpp"

#include "core/log.hpp"
#include "ops/pulsed/periods/periods.hpp"
#include "ops/pulsed/search/threshold.hpp"
#include "ops/pulsed/tables.hpp"

namespace gpuproc {

Table detection_table() {
  using enum ElementType;
  return {
      .group = "detections",
      .columns = {{"period", int64, "index along /time", "1"},
                  {"gate", int64, "index along /range of the nearest gate", "1"},
                  {"time", float64, "time of the period's first scheduled pulse", "s"},
                  {"range", float64, "range", "m"},
                  {"velocity", float32, "radial velocity at that time, positive receding", "m s-1"},
                  {"acceleration", float32, "radial acceleration", "m s-2"},
                  {"snr", float32, "matched-filter power / noise without the targets, linear", "1"},
                  {"velocity_error", float32, "one sigma of the velocity", "m s-1"},
                  {"acceleration_error", float32, "one sigma of the acceleration; 0 if it was held",
                   "m s-2"}},
      .utc_of = "time"};
}

void write_detections(WrittenOutput& output, const std::vector<Detection>& rows,
                      const std::string& time_units, Index columns) {
  Table table = detection_table();
  table.columns[kTime].units = time_units;
  if (columns < kDetectionColumns) {  // As release 0.1.0 described its own.
    table.columns[kGate].long_name = "index along /range";
    table.columns[kSnr].long_name = "peak power / noise level - 1, linear";
    table.columns.resize(columns);
  }
  std::vector<double> values;
  for (const Detection& row : rows) values.insert(values.end(), row.begin(), row.begin() + columns);
  write_table(output, table, values);
}

Attributes gather_detections(PassContext& job, const SearchOptions& options, Index written) {
  WrittenOutput& output = job.output();
  std::vector<double> values;
  const std::string time_units = text_in(output.attributes("time"), "units").value_or("s");
  Index parts = 0;
  Index tables = 0;
  job.for_each_part([&](const Container& part) {
    ++parts;
    tables += read_table(part, detection_table(), values) ? 1 : 0;
  });
  std::vector<Detection> rows(values.size() / kDetectionColumns);
  for (Index i = 0; i < length_of(values); ++i)
    rows[i / kDetectionColumns][i % kDetectionColumns] = values[i];
  if (tables == 0 && parts > 0) {
    log::warning(
        "these shards are from release 0.1.0, so the detections are as it made them; "
        "run the search again for refined ones");
    rows = detect_in_released_shards(job, options);
    write_detections(output, rows, time_units, kVelocityError);
  } else if (tables < parts) {
    throw InputError("a part lacks /detections; compute the parts again");
  } else if (parts > 0) {
    write_detections(output, rows, time_units);
  }
  const Index count = parts > 0 ? length_of(rows) : written;
  log::info("detections: {}", count);
  const double cells = recorded_number(output.attributes("peak_power"), "independent_cells");
  return {{"detections", count}, {"threshold", threshold_for(cells, options.pfa)}};
}

}  // namespace gpuproc
