#include "ops/pulsed/search/detect/table.hpp"

#include "core/log.hpp"
#include "ops/pulsed/search/threshold.hpp"
#include "ops/tables.hpp"

namespace gpuproc {

Table detection_table(const std::string& time_units) {
  using enum ElementType;
  return {
      .group = "detections",
      .columns = {{"period", int64, "index along /time", "1"},
                  {"gate", int64, "index along /range of the nearest gate", "1"},
                  {"time", float64, "time of the period's first scheduled pulse", time_units},
                  {"range", float64, "range", "m"},
                  {"velocity", float32, "radial velocity at that time, positive receding", "m s-1"},
                  {"acceleration", float32, "radial acceleration", "m s-2"},
                  {"snr", float32, "matched-filter power / noise without the targets, linear", "1"},
                  {"velocity_error", float32, "one sigma of the velocity", "m s-1"},
                  {"acceleration_error", float32, "one sigma of the acceleration; 0 if it was held",
                   "m s-2"}},
      .utc_of = "time"};
}

Attributes gather_detections(PassContext& job, const SearchOptions& options, Index written) {
  Table table = detection_table(text_in(job.output().attributes("time"), "units").value_or("s"));
  const auto joined = join_tables(job, table, [&] {
    log::warning(
        "these shards are from release 0.1.0, so the detections are as it made them; "
        "run the search again for refined ones");
    table.columns[kGate].long_name = "index along /range";
    table.columns[kSnr].long_name = "peak power / noise level - 1, linear";
    table.columns.resize(kVelocityError);
    std::vector<double> rows = detect_in_released_shards(job, options);
    write_table(job.output(), table, rows);
    return rows;
  });
  const Index count = joined ? length_of(*joined) / length_of(table.columns) : written;
  log::info("detections: {}", count);
  const double cells = recorded_number(job.output().attributes("peak_power"), "independent_cells");
  return {{"detections", count}, {"threshold", threshold_for(cells, options.pfa)}};
}

}  // namespace gpuproc
